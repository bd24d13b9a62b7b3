"""DAVE-Corpus, as `prepare.py` stores it. Its mixtures are rendered as they are read, and are not files."""

from typing import Literal

from lipsplit.data.records import Corpus
from lipsplit.data.stored_corpus import StoredCorpus
from lipsplit.errors import ConfigError
from lipsplit.settings import UserPath
from lipsplit.types import SAMPLE_RATE


def dave(
    root: UserPath,
    subsets: list[Literal["synthetic", "remix", "replay"]],
    additive: bool = False,
    transcripts: bool = False,
    segment_seconds: float | None = None,
    dynamic_mixing: bool = False,
) -> Corpus:
    """The last two are the training's settings, which must suit the corpus."""
    if dynamic_mixing:
        raise ConfigError("data.dynamic_mixing does not apply to data=dave, whose pairs are drawn by prepare.py")
    stored = StoredCorpus.open(root)
    longest = stored.draws["synthetic"]["samples"].max(initial=0)
    if transcripts and segment_seconds and round(segment_seconds * SAMPLE_RATE) < longest:
        raise ConfigError(
            f"a transcript is of a whole item, and items last up to {longest / SAMPLE_RATE:.2f} s; "
            "data.transcripts=true needs a data.segment_seconds of at least that"
        )
    if not (training := stored.mixtures(subsets, additive, transcripts)):
        raise ConfigError(f"{root}: has no items in data.subsets={subsets}")
    return Corpus(training, stored.mixtures(["validation"]))
