"""`data=dave`: a separator's examples from a stored corpus."""

from omegaconf import DictConfig

from lipsplit.data.datasets.separation_examples import Stretches
from lipsplit.data.stored_corpus import TRAINING_SUBSETS, StoredCorpus, check_subsets
from lipsplit.errors import ConfigError
from lipsplit.progress import Progress
from lipsplit.training.separation_data import LONGEST_VALIDATED, Sides
from lipsplit.training.task import data_root
from lipsplit.types import SAMPLE_RATE


def read_stored_corpus(data: DictConfig, progress: Progress) -> Sides:
    check_subsets(data.subsets, TRAINING_SUBSETS, "data.subsets")
    if data.get("dynamic_mixing"):
        raise ConfigError("data.dynamic_mixing does not apply to data=dave, whose pairs are drawn by prepare.py")
    corpus = StoredCorpus.open(data_root(data))
    samples, longest = round(data.segment_seconds * SAMPLE_RATE), corpus.draws["synthetic"]["samples"].max(initial=0)
    if data.transcripts and samples < longest:
        raise ConfigError(
            f"a transcript is of a whole item, and items last up to {longest / SAMPLE_RATE:.2f} s; "
            "data.transcripts=true needs a data.segment_seconds of at least that"
        )
    if not (training := corpus.mixtures(data.subsets, data.additive, data.transcripts)):
        raise ConfigError(f"{corpus.folder}: has no items in data.subsets={data.subsets}")
    validation = corpus.mixtures(["validation"])
    return Stretches(training, samples, pad=False), Stretches(validation, LONGEST_VALIDATED, pad=False)
