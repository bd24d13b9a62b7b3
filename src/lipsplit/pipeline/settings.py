"""Reading a pipeline's config: which separator, which votes, and by what rules."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import yaml
from omegaconf import MISSING, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from lipsplit.errors import ConfigError
from lipsplit.files import CONFIGS


@dataclass
class VoteSettings:
    """`weights` names the model, if the vote has one, and `options` go to the scorer."""

    weights: str | None = None
    weight: float = 1.0
    calibrated: bool = True
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class EnhanceSettings:
    """`router` and `denoiser` name weights. `gain` is capped by the peak, and `loudness` is in LUFS."""

    router: str | None = None
    denoiser: str | None = None
    gain: float | None = None
    loudness: float | None = None

    def __post_init__(self) -> None:
        if self.gain is not None and self.loudness is not None:
            raise ConfigError("enhance takes a gain or a loudness, not both; set the other to null")
        if self.gain is not None and not 0 < self.gain < math.inf:
            raise ConfigError(f"enhance.gain must be above 0, not {self.gain}")
        if self.loudness is not None and not -70 < self.loudness < 0:
            raise ConfigError(f"the loudness must be between -70 and 0 LUFS, such as -23, not {self.loudness:g}")


@dataclass
class PipelineSettings:
    """`scales` is the run that fitted the votes' scales, and `fan` names FAN's weights."""

    name: str = MISSING
    separator: str = MISSING
    window_seconds: float = MISSING
    overlap_seconds: float = MISSING
    precision: str = "fp32"
    votes: dict[str, VoteSettings] = field(default_factory=dict)
    rules: dict[str, float] = field(default_factory=dict)
    scales: str | None = None
    fan: str | None = None
    enhance: EnhanceSettings = field(default_factory=EnhanceSettings)
    how_to_train: str | None = None


def read_settings(pipeline: Any, separator: str | Path | None, matcher: str | Path | None) -> PipelineSettings:
    """`pipeline` is the name of a shipped config, a YAML file, or the settings themselves."""
    try:
        given = OmegaConf.load(_config_file(str(pipeline))) if isinstance(pipeline, str | Path) else pipeline
        settings = cast(PipelineSettings, OmegaConf.to_object(OmegaConf.merge(PipelineSettings, given)))
    except (OmegaConfBaseException, yaml.YAMLError, OSError, UnicodeError) as error:
        where = pipeline if isinstance(pipeline, str | Path) else "pipeline"
        raise ConfigError(f"{where}: is not a pipeline's config ({str(error).splitlines()[0]})") from error
    for name, vote in settings.votes.items():
        if not 0 <= vote.weight < math.inf:
            raise ConfigError(f"the weight of the vote {name} must be 0 or more, not {vote.weight}")
    settings.votes = {name: vote for name, vote in settings.votes.items() if vote.weight}
    if separator is not None:
        # What a lower precision costs is known only for the pipeline's own separator.
        settings.separator, settings.precision = str(separator), "fp32"
    if matcher is not None:
        if "lips" not in settings.votes:
            raise ConfigError(f"the pipeline {settings.name} has no vote 'lips', so it takes no matcher")
        settings.votes["lips"].weights = str(matcher)
    return settings


def _config_file(pipeline: str) -> Path:
    shipped = {path.stem: path for path in sorted((CONFIGS / "pipeline").glob("*.yaml"))}
    if pipeline not in shipped and not Path(pipeline).is_file():
        raise ConfigError(f"{pipeline}: is neither a YAML file nor one of the pipelines {', '.join(shipped)}")
    return shipped.get(pipeline, Path(pipeline))
