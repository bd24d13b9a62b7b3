"""The challenge's dev remix as training data. The separator and the matcher get the same split."""

from dataclasses import dataclass
from pathlib import Path

from lipsplit.data.corpora.challenge_references import read_challenge
from lipsplit.data.datasets.mixture_check import open_mixtures
from lipsplit.data.datasets.separation_examples import GivenMixture
from lipsplit.data.datasets.source_split import Split, split_by_source
from lipsplit.progress import Progress


@dataclass(frozen=True)
class Remix:
    """Each mixture once, whichever tracks hold it. `in_sync` has the folders of those in track 1, by name."""

    mixtures: list[GivenMixture]
    split: Split
    in_sync: dict[str, Path]


def read_remix(root: Path, tracks: list[int] | None, share: float, skip_bad: bool, progress: Progress) -> Remix:
    clips = read_challenge(root, "dev", tracks, ["remix"])
    mixtures = open_mixtures(list({clip.recording: clip for clip in reversed(clips)}.values()), skip_bad, progress)
    mixtures.sort(key=lambda mixture: mixture.name)
    in_sync = {clip.recording: clip.audio.parent for clip in clips if clip.track == "track1"}
    return Remix(mixtures, split_by_source(mixtures, share, root, _source_id), in_sync)


def _source_id(mixture: GivenMixture, place: int) -> tuple[str, str] | None:
    """A remix is named after its two sources."""
    ids = mixture.name.rpartition("/")[2].split("_")
    return (mixture.sources[place].speaker, ids[place]) if len(ids) == len(mixture.sources) else None
