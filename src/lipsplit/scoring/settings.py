"""The settings of `score.py`. configs/score.yaml holds their values, and says what they mean."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, StringConstraints

from lipsplit.data.corpora import EvaluationData
from lipsplit.metrics.recogniser import RecogniserSettings
from lipsplit.settings import Settings, UserPath


def _listed(value: Any) -> Any:
    """A single value stands for a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


type MetricNames = Annotated[list[Annotated[str, StringConstraints(to_lower=True)]], BeforeValidator(_listed)]


class ScoreSettings(Settings):
    data: EvaluationData
    recogniser: RecogniserSettings
    out: UserPath
    metrics: MetricNames | None
    compare: Annotated[list[UserPath], BeforeValidator(_listed)]
    trained_on: MetricNames
    utmos_model: str
    speaker_model: str
    cer_ignore_case: bool
    cache: UserPath | None
    workers: PositiveInt | None
    device: str
    batch_size: PositiveInt
    seed: int = Field(ge=0, lt=2**32)
    worst_clips: NonNegativeInt
