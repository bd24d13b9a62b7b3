"""UTMOSv2's fusion model (Baba et al., 2024), with the tensor names of its checkpoints."""

from collections.abc import Mapping
from typing import Any, cast

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Wav2Vec2Config, Wav2Vec2Model

from lipsplit.models.quality.utmos_inputs import WINDOWS

HEADS = 8
DOMAINS, SCORED_DOMAIN = 10, 1  # The listening tests that it was trained on; the default is "sarulab".


class UTMOSv2(nn.Module):
    """Predicts a mean opinion score (batch,) from stacked `UtmosInputs`. The defaults are `fusion_stage3`.

    `wav2vec2` changes entries of transformers' default configuration, which is wav2vec2-base, and
    `channel_multiplier` and `depth_multiplier` scale timm's EfficientNetV2-S.
    """

    def __init__(
        self, wav2vec2: Mapping[str, Any] | None = None, channel_multiplier: float = 1.0, depth_multiplier: float = 1.0
    ) -> None:
        super().__init__()
        config = Wav2Vec2Config(**(wav2vec2 or {}))
        self.ssl = WaveBranch(config)
        self.spec_long = ImageBranch(channel_multiplier, depth_multiplier)
        self.fc = nn.Linear(2 * config.hidden_size + 2 * self.spec_long.attn.embed_dim + 3 * DOMAINS, 1)

    def forward(self, crops: Tensor, images: Tensor) -> Tensor:
        # Each branch was first trained alone with a domain input, which fusion fills with zeros.
        branches = [F.pad(features, (0, DOMAINS)) for features in (self.ssl(crops), self.spec_long(images))]
        domain = F.one_hot(torch.full((len(crops),), SCORED_DOMAIN, device=crops.device), DOMAINS)
        return self.fc(torch.cat([*branches, domain], -1))[:, 0]


class WaveBranch(nn.Module):
    def __init__(self, config: Wav2Vec2Config) -> None:
        super().__init__()
        self.encoder = nn.ModuleDict({"model": Wav2Vec2Model(config)})
        self.weights = nn.Parameter(torch.ones(config.num_hidden_layers + 1).softmax(0))
        self.attn = nn.ModuleList([nn.MultiheadAttention(config.hidden_size, HEADS, batch_first=True)])

    def forward(self, crops: Tensor) -> Tensor:
        normalised = F.layer_norm(crops, crops.shape[-1:], eps=1e-7)
        states = self.encoder["model"](normalised, output_hidden_states=True).hidden_states
        return _pool(torch.stack(states, -1) @ self.weights, self.attn[0])


class ImageBranch(nn.Module):
    def __init__(self, channel_multiplier: float, depth_multiplier: float) -> None:
        super().__init__()
        size: dict[str, Any] = {"channel_multiplier": channel_multiplier, "depth_multiplier": depth_multiplier}
        backbones = [timm.create_model("tf_efficientnetv2_s", num_classes=0, global_pool="", **size) for _ in WINDOWS]
        features = cast(int, backbones[0].num_features)
        self.backbones = nn.ModuleList(backbones)
        self.weights = nn.Parameter(torch.ones(len(WINDOWS)).softmax(0))
        self.attn = nn.MultiheadAttention(2 * features, HEADS, batch_first=True)

    def forward(self, images: Tensor) -> Tensor:
        by_window = images.flatten(0, 1).split(1, dim=1)
        maps = [
            backbone(grey.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last))
            for backbone, grey in zip(self.backbones, by_window, strict=True)
        ]
        # (batch, crops, channels, bands, time), pooled over crops and time; attention then runs along the bands.
        joined = (torch.stack(maps, -1) @ self.weights).unflatten(0, images.shape[:2])
        return _pool(torch.cat([joined.mean((1, 4)), joined.amax((1, 4))], 1).mT, self.attn)


def _pool(sequence: Tensor, attention: nn.Module) -> Tensor:
    attended, _ = attention(sequence, sequence, sequence, need_weights=False)
    return torch.cat([attended.mean(1), sequence.amax(1)], -1)
