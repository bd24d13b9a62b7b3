# @package _global_
# SFA's variant with dynamic mixing.
defaults:
  - separator_remix

run_name: separator_remix_dynamic
data:
  dynamic_mixing: true
