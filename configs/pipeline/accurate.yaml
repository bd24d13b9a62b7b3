# The TIGER that its authors trained on EchoSet. It is downloaded once, at a pinned revision.
defaults:
  - fast
  - _self_

name: accurate
separator: JusperLee/TIGER-speech
