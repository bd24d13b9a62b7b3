# Not the paper's: for other languages and smaller machines. `model` is a hub id or a folder.
_target_: lipsplit.losses.whisper.WhisperLoss
model: openai/whisper-small
language: zh  # of the transcripts
