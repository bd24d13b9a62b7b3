"""A pipeline's settings: its separator, its votes and its enhancement."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, field_validator, model_validator

from lipsplit.associate.costs import Costs
from lipsplit.errors import ConfigError, first_line
from lipsplit.files import CONFIGS, read_text
from lipsplit.settings import Settings, validate


class VoteSettings(Settings):
    """One vote: a `kind`, by default its name, or a class as `_target_`. `weights` names its model."""

    model_config = ConfigDict(serialize_by_alias=True)

    kind: str | None = None
    target: str | None = Field(None, alias="_target_")
    weights: str | None = None
    weight: NonNegativeFloat = 1.0
    calibrated: bool = True
    options: dict[str, Any] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _one_scorer(self) -> Self:
        if self.kind and self.target:
            raise ValueError("takes a kind or a _target_, not both")
        return self


class EnhanceSettings(Settings):
    """What follows separation. `gain` is capped by the peak, and `loudness` is in LUFS."""

    router: str | None = None
    denoiser: str | None = None
    gain: PositiveFloat | None = None
    loudness: Annotated[float, Field(gt=-70, lt=0)] | None = None

    @model_validator(mode="after")
    def _one_level(self) -> Self:
        if self.gain is not None and self.loudness is not None:
            raise ValueError("takes a gain or a loudness, not both; set the other to null")
        return self


class FallbackSettings(Settings):
    """The pipeline's name and separator where the download of its own separator fails."""

    name: str
    separator: str


class PipelineSettings(Settings):
    """The keys of a pipeline's file, which docs/pipelines.md describes."""

    name: str
    separator: str
    fallback: FallbackSettings | None = None
    window_seconds: PositiveFloat
    overlap_seconds: PositiveFloat
    whole_seconds: NonNegativeFloat = 0.0
    precision: Literal["fp32", "bf16", "auto"] = "fp32"
    votes: dict[str, VoteSettings]
    costs: Costs = Costs()
    scales: str | None = None
    fan: str | None = None
    enhance: EnhanceSettings = EnhanceSettings()
    how_to_train: str | None = None

    @field_validator("votes")
    @classmethod
    def _weighted_only(cls, votes: dict[str, VoteSettings]) -> dict[str, VoteSettings]:
        return {name: vote for name, vote in votes.items() if vote.weight}

    def changed(self, **changes: Any) -> PipelineSettings:
        """A copy with other values for these keys, validated again."""
        return validate(PipelineSettings, self.model_dump() | changes)


def read_settings(pipeline: Any) -> PipelineSettings:
    """`pipeline` is the name of a shipped pipeline, a YAML file, or a mapping of the same settings."""
    if not isinstance(pipeline, str | Path):
        return validate(PipelineSettings, _plain(pipeline), "pipeline")
    return validate(PipelineSettings, _read_file(str(pipeline)), file=pipeline)


def _read_file(pipeline: str) -> Any:
    """A file's keys, over those of the shipped pipelines that it lists under `defaults`, as in Hydra."""
    content = _read_yaml(pipeline)
    if not isinstance(content, dict) or "defaults" not in content:
        return content
    parents, merged = content.pop("defaults"), dict[str, Any]()
    if not isinstance(parents, list) or not all(str(name) in (*_shipped(), "_self_") for name in parents):
        raise ConfigError(f"{pipeline}: defaults must be a list of the pipelines {', '.join(_shipped())}")
    for name in parents if "_self_" in parents else [*parents, "_self_"]:
        merged = _merged(merged, content if name == "_self_" else _read_file(name))
    return merged


def _merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: _merged(base.get(key), value) for key, value in changes.items()}


def _read_yaml(pipeline: str) -> Any:
    path = _config_file(pipeline)
    try:
        return yaml.load(read_text(path), _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f"line {mark.line + 1} ({read_text(path).split('\n')[mark.line].strip()[:60]}) " if mark else ""
        raise ConfigError(f"{pipeline}: {line}is not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{pipeline}: is not a YAML file ({first_line(error)})") from error


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML lets the last of two equal keys win, which would ignore a setting silently."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index]:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return str(value) if isinstance(value, Path) else value


def _shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIGS / "pipeline").glob("*.yaml"))}


def _config_file(pipeline: str) -> Path:
    shipped = _shipped()
    if pipeline not in shipped and not Path(pipeline).is_file():
        raise ConfigError(f"{pipeline}: is neither a YAML file nor one of the pipelines {', '.join(shipped)}")
    return shipped.get(pipeline, Path(pipeline))
