# The organisers' recogniser. Each model is a hub id or a folder.
name: fun_asr
model: FunAudioLLM/Fun-ASR-Nano-2512
vad_model: funasr/fsmn-vad
language: 中文
