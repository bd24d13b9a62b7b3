"""An audio encoder on the first layers of Whisper's encoder (Radford et al., 2022)."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.errors import ModelError
from lipsplit.models.frontends.slaney import slaney_filters
from lipsplit.models.matchers.pretrained_encoder import PretrainedEncoder
from lipsplit.models.matchers.temporal import TemporalStack, Whitening, high_passed
from lipsplit.types import SAMPLES_PER_FRAME

WHISPER_SHAPE_SETTINGS: tuple[str, ...] = (
    "encoder_attention_heads",
    "encoder_ffn_dim",
    "max_source_positions",
    "num_mel_bins",
)
FFT_SIZE, HOP = 400, 160
SPEECH_RMS = 0.05
BOTTLENECK, CHANNELS, BLOCKS, DROPOUT, RIDGE = 32, 48, 2, 0.3, 0.3


class WhisperEncoder(PretrainedEncoder):
    """Takes (batch, 640 x frames) at any level. It runs on the clip's own length, and not on Whisper's 30 s.

    `features` is the backbone's width, `layers` how many of its layers are run, and `shape` the rest of its config.
    The head is small and sees only how the features change, which is what carries over to other speakers.
    """

    filters: Tensor

    def __init__(self, features: int, layers: int, shape: Mapping[str, int], width: int, window_frames: int) -> None:
        if unknown := shape.keys() - WHISPER_SHAPE_SETTINGS:
            raise ValueError(f"shape has no setting {min(unknown)}")
        try:
            from transformers import WhisperConfig
            from transformers.models.whisper import modeling_whisper
        except ModuleNotFoundError as error:
            raise ModelError("whisper needs transformers: pip install '.[train]' in a checkout") from error
        config = WhisperConfig.from_dict({"d_model": features, "encoder_layers": layers, **shape})
        super().__init__(modeling_whisper.WhisperEncoder._from_config(config), True, window_frames)
        self.register_buffer("filters", torch.from_numpy(slaney_filters(FFT_SIZE, config.num_mel_bins)), False)
        self.bottleneck = nn.Sequential(
            Whitening(features, RIDGE), nn.Dropout(DROPOUT), nn.Linear(features, BOTTLENECK)
        )
        self.stack = TemporalStack(BOTTLENECK, CHANNELS, BLOCKS, width)

    def extract(self, inputs: Tensor, valid: Tensor) -> Tensor:
        whisper = self.backbone.get_submodule
        heard = valid.repeat_interleave(2, 1)  # Whisper has two columns to a video frame.
        x = F.gelu(whisper("conv1")(self._log_mel(inputs, valid))) * heard.repeat_interleave(2, 1)[:, None]
        x = F.gelu(whisper("conv2")(x)).mT
        x = x + self.backbone.get_parameter("embed_positions.weight")[: x.shape[1]]
        mask = None if valid.all() else torch.where(heard, 0, -1e4).to(x.dtype)[:, None, None]
        for layer in whisper("layers").children():
            x = layer(x, mask)
        return x.float().unflatten(1, (-1, 2)).mean(2)

    def head(self, features: Tensor, valid: Tensor) -> Tensor:
        return self.stack(self.bottleneck(high_passed(features, valid)), valid)

    def _log_mel(self, waves: Tensor, valid: Tensor) -> Tensor:
        """(batch, bands, 4 x frames), as Whisper's feature extractor gives it, and 0 in the padding."""
        with torch.autocast(waves.device.type, enabled=False):
            waves = waves.float() * valid.repeat_interleave(SAMPLES_PER_FRAME, 1)
            power = waves.square().sum(1, keepdim=True) / (valid.sum(1, keepdim=True).clamp_min(1) * SAMPLES_PER_FRAME)
            waves = SPEECH_RMS * waves / power.sqrt().clamp_min(1e-10)
            window = torch.hann_window(FFT_SIZE, device=waves.device)
            spectra = torch.stft(waves, FFT_SIZE, HOP, window=window, pad_mode="constant", return_complex=True)
            decades = (self.filters @ spectra[..., :-1].abs().square()).clamp_min(1e-10).log10()
            scaled = (decades.maximum(decades.amax((1, 2), keepdim=True) - 8) + 4) / 4
            return scaled * valid.repeat_interleave(SAMPLES_PER_FRAME // HOP, 1)[:, None]
