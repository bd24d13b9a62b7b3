"""Typed settings, validated by pydantic, with errors that name the key as the command line does."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from lipsplit.errors import ConfigError

# Hydra reads a folder called 2024 as a number.
type UserPath = Annotated[
    Path, BeforeValidator(lambda x: str(x) if type(x) is int else x), AfterValidator(Path.expanduser)
]


class Settings(BaseModel):
    """Immutable settings in which an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )


def validate[S: BaseModel](schema: type[S], values: Any, prefix: str = "", file: str | Path | None = None) -> S:
    """Builds settings from plain containers. `prefix` is the key that they lie under, such as "data"."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        faults = "; ".join(_in_words(fault, prefix) for fault in error.errors())
        raise ConfigError(f"{file}: {faults}" if file else faults) from error


def _in_words(fault: ErrorDetails, prefix: str) -> str:
    key = ".".join(str(part) for part in (prefix, *fault["loc"]) if part != "")
    match fault["type"]:
        case "missing":
            return f"{key} is missing"
        case "extra_forbidden":
            return f"{key} is not a setting"
        case "value_error":
            return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
        case "model_type" | "dict_type":
            return f"{key or 'the settings'} must be keys with values, not {fault['input']!r:.60}"
        case _ if fault["msg"].startswith("Input should"):
            rule = fault["msg"].removeprefix("Input should").partition(", unable")[0]
            return f"{key} must{rule}, not {fault['input']!r:.60}"
        case _:
            return f"{key}: {fault['msg']}"


def dotted(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings as (dotted key, value) pairs."""
    for key, value in settings.items():
        yield from dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]
