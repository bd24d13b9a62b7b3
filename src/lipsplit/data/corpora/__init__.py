"""Corpora in their published layouts. Each is one function that gives a `Corpus`, named by `data._target_`."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, Literal

from omegaconf import OmegaConf
from pydantic import ConfigDict, create_model

from lipsplit.data.records import Corpus
from lipsplit.errors import ConfigError
from lipsplit.settings import Settings, UserPath, validate

COMMON_KEYS = {"_target_", "name", "order"}


class EvaluationData(Settings):
    """The `data` config of `infer.py`, `score.py` and `pack`. Its further keys are the corpus's own.

    Attributes:
        order: Whether estimate n is meant to be source n, or is scored against the source that it fits best.
            `auto` is `best` only for estimates whose `result.json` says that no face chose their order.
    """

    model_config = ConfigDict(extra="allow")

    name: str
    root: UserPath | None = None
    order: Literal["auto", "given", "best"] = "auto"

    def read(self, **overrides: Any) -> Corpus:
        data = self.model_dump(exclude_unset=True)
        if unknown := data.keys() - corpus_keys(data):
            raise ConfigError(f"data.{min(unknown)} is not a setting")
        corpus = read_corpus(data, **overrides)
        if all(mixture.is_one_speaker for mixture in corpus.evaluation):
            raise ConfigError(f"data={self.name} holds no mixtures, only single speakers to train on")
        return corpus


def read_corpus(data: Mapping[str, Any], **overrides: Any) -> Corpus:
    """Calls `data._target_` with those keys of `data` and `overrides` that it has parameters for.

    Their values are validated against the parameters' annotations first.
    """
    function = _target(data)
    parameters = inspect.signature(function).parameters
    given = {key: data[key] for key in parameters if key in data} | overrides
    values = {key: OmegaConf.to_object(x) if OmegaConf.is_config(x) else x for key, x in given.items()}
    fields: dict[str, Any] = {
        key: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for key, p in parameters.items()
    }
    schema = create_model("CorpusSettings", __base__=Settings, **fields)
    corpus = function(**dict(validate(schema, {key: values[key] for key in fields if key in values}, "data")))
    if not isinstance(corpus, Corpus):
        raise ConfigError(f"{data['_target_']} must return a lipsplit.data.records.Corpus, not {corpus!r:.60}")
    return corpus


def corpus_keys(data: Mapping[str, Any]) -> set[str]:
    """The keys under `data` that belong to the corpus. Any other is the job's, or a mistake."""
    return COMMON_KEYS | set(inspect.signature(_target(data)).parameters)


def _target(data: Mapping[str, Any]) -> Callable[..., Any]:
    if "_target_" not in data:
        raise ConfigError("data._target_ is missing; it names the function that reads the corpus")
    try:
        return pkgutil.resolve_name(data["_target_"])
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"data._target_={data['_target_']} cannot be imported ({error})") from error
