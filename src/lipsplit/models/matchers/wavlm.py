"""SFA's audio encoder: WavLM's frames, averaged in pairs and projected. wav2vec 2.0 and HuBERT fit too."""

import warnings
from collections.abc import Mapping
from itertools import chain
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from lipsplit.errors import ModelError
from lipsplit.models.matchers.pretrained_encoder import CLIPS_AT_ONCE, PretrainedEncoder
from lipsplit.types import SAMPLES_PER_FRAME

FAMILIES = ("wavlm", "wav2vec2", "hubert")
# All that is passed on from a file. Other settings of transformers can name code to be fetched and run.
SHAPE_SETTINGS = (
    "conv_bias",
    "conv_dim",
    "conv_pos_batch_norm",
    "do_stable_layer_norm",
    "feat_extract_activation",
    "feat_extract_norm",
    "feat_proj_layer_norm",
    "hidden_act",
    "intermediate_size",
    "layer_norm_eps",
    "max_bucket_distance",
    "num_attention_heads",
    "num_buckets",
    "num_conv_pos_embedding_groups",
    "num_conv_pos_embeddings",
)
EXTRA_SAMPLES = 80  # Its frames are 400 samples wide and 320 apart, so 640 T samples give only 2 T - 1.

# transformers' WavLM passes torch two masks of different types, which no user can change.
warnings.filterwarnings("ignore", "Support for mismatched key_padding_mask")


class WavLMEncoder(PretrainedEncoder):
    """A self-supervised speech encoder. It takes (batch, 640 x frames) at any level, with any padding at the end.

    `features` is the backbone's width, `layers` how many of its layers are run, and `shape` the rest of its config.
    """

    def __init__(
        self, family: str, features: int, layers: int, shape: Mapping[str, Any], width: int, window_frames: int
    ) -> None:
        if family not in FAMILIES:
            raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {family!r}")
        if unknown := shape.keys() - SHAPE_SETTINGS:
            raise ValueError(f"shape has no setting {min(unknown)}")
        try:
            from transformers import AutoConfig, AutoModel
        except ModuleNotFoundError as error:
            raise ModelError(f"{family} needs transformers: pip install '.[train]' in a checkout") from error
        config = AutoConfig.for_model(
            family, hidden_size=features, num_hidden_layers=layers, mask_time_prob=0.0, **shape
        )
        super().__init__(AutoModel.from_config(config), True, window_frames)
        self.features, self.ignores_padding = features, config.feat_extract_norm == "layer"
        self.projection = nn.Linear(features, width)

    def extract(self, inputs: Tensor, valid: Tensor) -> Tensor:
        frames = valid.sum(1).clamp_min(1)
        features = inputs.new_zeros(*valid.shape, self.features, dtype=torch.float32)
        # The base models normalise over all of time, padding included, so only equal lengths can share a call.
        groups = [frames.argsort()]
        if not self.ignores_padding:
            groups = [(frames == length).nonzero()[:, 0] for length in frames.unique()]
        for rows in chain.from_iterable(group.split(CLIPS_AT_ONCE) for group in groups):
            longest = int(frames[rows].max())
            features[rows, :longest] = self._run_backbone(inputs[rows, : longest * SAMPLES_PER_FRAME], frames[rows])
        return features

    def head(self, features: Tensor, valid: Tensor) -> Tensor:
        return self.projection(features)

    def _run_backbone(self, waves: Tensor, frames: Tensor) -> Tensor:
        waves = F.pad(waves.float(), (0, EXTRA_SAMPLES))
        places, samples = torch.arange(waves.shape[1], device=waves.device), frames[:, None] * SAMPLES_PER_FRAME
        valid = places < samples
        centred = (waves - (waves * valid).sum(1, keepdim=True) / samples) * valid
        # The makers add 1e-7 to the variance, which would let the level of a quiet stream show.
        waves = centred / (centred.square().sum(1, keepdim=True) / samples).sqrt().clamp_min(1e-10)
        mask = None if frames.min() == frames.max() else (places < samples + EXTRA_SAMPLES).long()
        states = self.backbone(waves, attention_mask=mask).last_hidden_state
        return states.float().unflatten(1, (-1, 2)).mean(2)
