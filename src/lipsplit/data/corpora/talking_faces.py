"""The corpora with one talking face a clip. In LRS3 a talk stands for the speaker, and in LRS2 a programme."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from lipsplit.data.records import Corpus, Mixture
from lipsplit.errors import InputError
from lipsplit.files import read_text
from lipsplit.settings import UserPath

type Subsets = Annotated[list[str], Field(min_length=1)]
VISIBLE = "[!._]*"  # Neither hidden files nor a zip's __MACOSX.
MP4 = "[!.]*.[mM][pP]4"
LIP_READING = "https://www.robots.ox.ac.uk/~vgg/data/lip_reading/"

log = logging.getLogger(__name__)


def lrs3(root: UserPath, subsets: Subsets) -> Corpus:
    how_to_get = (
        f"LRS3 comes from Oxford's Visual Geometry Group ({LIP_READING}), and is reported withdrawn. If you have it, "
        "pass data.root=FOLDER. If not, use data=lrs2, data=voxceleb2 or data=grid, which is free. To try every "
        "stage in minutes without it, run python recipes/sfa/run.py --small SAMPLES (see recipes/sfa/README.md)."
    )
    return _gather(root, subsets, _in_folders, "{}/TALK/CLIP.mp4", how_to_get)


def lrs2(root: UserPath, subsets: Subsets) -> Corpus:
    how_to_get = (
        f"LRS2 is for academic use, by a form sent to the BBC ({LIP_READING}). "
        "Put its lists beside mvlrs_v1, and pass data.root=FOLDER."
    )
    return _gather(root, subsets, _in_lrs2_list, "{}.txt", how_to_get)


def voxceleb2(root: UserPath, subsets: Subsets) -> Corpus:
    def videos(subset: Path) -> list[Mixture]:
        return [Mixture.of_face(path, path.parents[1].name) for path in sorted(subset.glob(f"mp4/{VISIBLE}/*/{MP4}"))]

    how_to_get = (
        "VoxCeleb2 comes from Oxford's Visual Geometry Group (https://www.robots.ox.ac.uk/~vgg/data/voxceleb/). "
        "Its videos are needed, and not the release with audio only. Pass data.root=FOLDER."
    )
    return _gather(root, subsets, videos, "{}/mp4/SPEAKER/VIDEO/CLIP.mp4", how_to_get)


def grid(root: UserPath, subsets: Subsets) -> Corpus:
    """MP4 files in `<subset>/<speaker>/`, or else the corpus as it was released."""
    has_subsets = any(_in_folders(root / subset) for subset in subsets)
    if not has_subsets and (released := sorted(root.glob("s[0-9]*/**/[!.]*.mpg"))):
        return Corpus([Mixture.of_face(path, path.relative_to(root).parts[0]) for path in released])
    how_to_get = (
        "Unpack the GRID corpus's s1.zip, s2.zip, ... there (https://zenodo.org/records/3625687), or pass "
        "data.root=FOLDER. Any MP4 videos of one talking face will do, in folders as above."
    )
    return _gather(root, subsets, _in_folders, "{}/SPEAKER/CLIP.mp4", how_to_get)


def _gather(
    root: Path, subsets: Sequence[str], videos: Callable[[Path], list[Mixture]], layout: str, how_to_get: str
) -> Corpus:
    found = {subset: videos(root / subset) for subset in subsets}
    if not any(found.values()):
        raise InputError(f"{root.absolute() / layout.format(subsets[-1])}: no training videos here. {how_to_get}")
    for subset, clips in found.items():
        if not clips:
            log.warning("%s has no %s, so training goes without it", root, subset)
    return Corpus([clip for clips in found.values() for clip in clips])


def _in_folders(subset: Path) -> list[Mixture]:
    return [Mixture.of_face(path, path.parent.name) for path in sorted(subset.glob(f"[!.]*/{MP4}"))]


def _in_lrs2_list(subset: Path) -> list[Mixture]:
    """`main` holds the test clips too, so only the lists can say what may be trained on."""
    if not (listing := subset.with_name(f"{subset.name}.txt")).is_file():
        return []
    root, part = subset.parent, "pretrain" if subset.name == "pretrain" else "main"
    if (folder := next(filter(Path.is_dir, [root / part, *sorted(root.glob(f"{VISIBLE}/{part}"))]), None)) is None:
        raise InputError(f"{listing}: has no mvlrs_v1/{part} beside it")
    names = [line.split()[0] for line in read_text(listing).splitlines() if line.strip()]
    return [Mixture.of_face(folder / f"{name}.mp4", name.partition("/")[0]) for name in names]
