# The challenge's recogniser, as transformers has it. `model` is a hub id or a folder.
_target_: lipsplit.losses.fun_asr.FunAsrLoss
model: FunAudioLLM/Fun-ASR-Nano-2512-hf
language: 中文  # 英文 for English; null leaves it to the model
# As in the funasr package, which the metric uses. transformers' own processor has the opposite of each.
int16_scale: true
all_embeddings: false
