# For other languages. Its error rates are not comparable with the challenge's.
name: whisper
model: openai/whisper-small
language: null  # a code such as en or zh; null detects it for each item
