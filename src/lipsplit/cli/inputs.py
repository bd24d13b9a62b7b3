"""From the inputs that a user names to recordings, each with a folder of its own."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lipsplit.errors import InputError

VIDEO = ".3gp .avi .flv .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv"
AUDIO = ".aac .aif .aiff .amr .flac .m4a .mka .mp3 .oga .ogg .opus .wav .wma"
MEDIA_SUFFIXES = frozenset(f"{VIDEO} {AUDIO}".split())
DEFAULT_OUT = Path("separated")


def plan_outputs(inputs: Sequence[Path], out: Path | None) -> dict[Path, Path]:
    """One file goes to `out` itself. Otherwise each gets a subfolder named after it, as briefly as is unique."""
    if out is not None and len(inputs) == 1 and not inputs[0].is_dir():
        return {inputs[0]: out}
    files = list({file.absolute(): file for path in inputs for file in _recordings(path)}.values())
    stems = Counter(file.stem.casefold() for file in files)
    folders: dict[Path, Path] = {}
    taken: set[str] = set()
    for file in files:
        name = base = file.stem if stems[file.stem.casefold()] == 1 else f"{file.stem}_{file.suffix[1:]}"
        copies = 1
        while name.casefold() in taken or not name.strip("."):
            name = f"{base}_{(copies := copies + 1)}"
        taken.add(name.casefold())
        folders[file] = (out or DEFAULT_OUT) / name
    return folders


def _recordings(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in MEDIA_SUFFIXES and file.is_file()]
    if not files:
        raise InputError(f"{path}: has no video or audio files (subfolders are not searched)")
    return files
