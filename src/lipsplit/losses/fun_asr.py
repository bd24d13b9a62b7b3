"""The CER loss with Fun-ASR-Nano, the challenge's recogniser, in transformers' port."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoTokenizer, FunAsrNanoForConditionalGeneration

from lipsplit.checkpoints import locate
from lipsplit.checkpoints.transformers_folder import load_pretrained
from lipsplit.losses.transcript import TranscriptLoss
from lipsplit.models.frontends.kaldi_fbank import INT16_SCALE, KaldiFbank

END = "<|im_end|>"
BEFORE_SOUND = f"<|im_start|>system\nYou are a helpful assistant.{END}\n<|im_start|>user\n语音转写{{}}："  # noqa: RUF001
AFTER_SOUND = f"{END}\n<|im_start|>assistant\n"
STACK_REACH, STACK_HOP = 3, 6
FUNASR_KEEPS_ONE_IN = 8


class FunAsrLoss(TranscriptLoss):
    """The port and the funasr package feed the same weights differently. The defaults are funasr's, as in the metric.

    Args:
        model: A hub id or a folder, in transformers' format.
        language: Its name in Chinese, or None to leave it to the model.
        int16_scale: Whether the wave is scaled as 16-bit audio. The port leaves it within ±1.
        all_embeddings: Whether the decoder sees all of the sound's embeddings, as in the port, or the first eighth.
    """

    def __init__(
        self, model: str, language: str | None = "中文", int16_scale: bool = True, all_embeddings: bool = False
    ) -> None:
        super().__init__()
        folder = locate(model, "fun_asr_transformers", "losses.cer.model").parent
        self.network, self.tokenizer = load_pretrained(FunAsrNanoForConditionalGeneration, AutoTokenizer, folder)
        self.network.requires_grad_(False)
        self.fbank = KaldiFbank()
        self.gain = 1 if int16_scale else 1 / INT16_SCALE
        self.one_in = 1 if all_embeddings else FUNASR_KEEPS_ONE_IN
        prompts = BEFORE_SOUND.format(f"成{language}" if language else ""), AFTER_SOUND, END
        self.before, self.after, self.end = (self.tokenizer.encode(text, add_special_tokens=False) for text in prompts)

    def target(self, text: str) -> list[int]:
        return self.words(text) + self.end

    def features(self, wave: Tensor) -> Tensor:
        """(rows, 560): every sixth frame of the filter bank with the three on each side of it."""
        frames = self.fbank(self.gain * wave[None])[0]
        rows = torch.arange(0, len(frames), STACK_HOP)[:, None] + torch.arange(-STACK_REACH, STACK_REACH + 1)
        return frames[rows.clamp(0, len(frames) - 1)].flatten(1)

    def sounds(self, waves: Sequence[Tensor]) -> list[Tensor]:
        """Each wave as embeddings (rows, width) for the language model."""
        features, model = [self.features(wave) for wave in waves], self.network.model
        masks = [torch.ones(len(rows), dtype=torch.long, device=rows.device) for rows in features]
        encoded = model.audio_tower(pad_sequence(features, True), pad_sequence(masks, True)).last_hidden_state
        # One at a time, since the port's adaptor attends to padding in spite of its mask (transformers 5.27).
        return [
            model.multi_modal_projector(rows[None, : len(mask)], mask[None])[0, : -(-len(mask) // self.one_in)]
            for rows, mask in zip(encoded, masks, strict=True)
        ]

    def states(self, waves: Sequence[Tensor], targets: Sequence[Tensor]) -> Sequence[Tensor]:
        embed = self.network.get_input_embeddings()
        before, after = (embed(torch.tensor(tokens, device=waves[0].device)) for tokens in (self.before, self.after))
        inputs = [
            torch.cat([before, sound, after, embed(target[:-1])])
            for sound, target in zip(self.sounds(waves), targets, strict=True)
        ]
        # Attention is causal, so padding at the end needs no mask.
        states = self.network.model(inputs_embeds=pad_sequence(inputs, True), use_cache=False).last_hidden_state
        return [row[: len(given)][-len(target) :] for row, given, target in zip(states, inputs, targets, strict=True)]
