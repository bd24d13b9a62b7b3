"""Where the corpora of one talking face a clip keep their videos."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lipsplit.errors import ConfigError, InputError
from lipsplit.files import read_text

VISIBLE = "[!._]*"  # Neither hidden files nor a zip's __MACOSX.
MP4 = "[!.]*.[mM][pP]4"
EXAMPLES = {
    "lrs3": "{subset}/TALK/CLIP.mp4",
    "lrs2": "{subset}.txt",
    "voxceleb2": "{subset}/mp4/SPEAKER/VIDEO/CLIP.mp4",
    "grid": "{subset}/SPEAKER/CLIP.mp4",
}

log = logging.getLogger(__name__)


class FaceVideo(NamedTuple):
    """`speaker` is the nearest thing to one that the corpus has: in LRS3 a talk, and in LRS2 a programme."""

    path: Path
    speaker: str


def list_videos(corpus: str, root: Path, subsets: Sequence[str], how_to_get: str) -> list[FaceVideo]:
    if corpus not in EXAMPLES:
        raise ConfigError(f"this experiment trains on talking faces; use data={', '.join(EXAMPLES)}")
    if isinstance(subsets, str) or not subsets:
        raise ConfigError(f"data.subsets must be a list such as [trainval], not {subsets}")
    found = {subset: _list_subset(corpus, root, subset) for subset in subsets}
    if not any(found.values()):
        if corpus == "grid" and (as_released := sorted(root.glob("s[0-9]*/**/[!.]*.mpg"))):
            return [FaceVideo(path, path.relative_to(root).parts[0]) for path in as_released]
        looked_for = root.absolute() / EXAMPLES[corpus].format(subset=subsets[-1])
        raise InputError(f"{looked_for}: no training videos here. {how_to_get}")
    for subset in (subset for subset, videos in found.items() if not videos):
        log.warning("%s has no %s, so training goes without it", root, subset)
    return [video for videos in found.values() for video in videos]


def _list_subset(corpus: str, root: Path, subset: str) -> list[FaceVideo]:
    if corpus == "lrs2":
        return _list_lrs2(root, subset)
    if corpus == "voxceleb2":
        paths = sorted((root / subset / "mp4").glob(f"{VISIBLE}/*/{MP4}"))
        return [FaceVideo(path, path.parents[1].name) for path in paths]
    return [FaceVideo(path, path.parent.name) for path in sorted((root / subset).glob(f"[!.]*/{MP4}"))]


def _list_lrs2(root: Path, subset: str) -> list[FaceVideo]:
    """`main` holds the test clips too, so only the lists can say what may be trained on."""
    if not (listing := root / f"{subset}.txt").is_file():
        return []
    part = "pretrain" if subset == "pretrain" else "main"
    if (folder := next(filter(Path.is_dir, [root / part, *sorted(root.glob(f"{VISIBLE}/{part}"))]), None)) is None:
        raise InputError(f"{listing}: has no mvlrs_v1/{part} beside it")
    names = [line.split()[0] for line in read_text(listing).splitlines() if line.strip()]
    return [FaceVideo(folder / f"{name}.mp4", name.partition("/")[0]) for name in names]
