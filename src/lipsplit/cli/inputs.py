"""From the inputs that a user names to recordings, each with a folder of its own."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from lipsplit.cli.console import log

VIDEO = """.3g2 .3gp .asf .avi .divx .dv .f4v .flv .m2t .m2ts .m4v .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut
.ogv .qt .rm .rmvb .tod .ts .vob .webm .wmv .wtv"""
AUDIO = """.3ga .aac .ac3 .aif .aifc .aiff .amr .ape .au .bwf .caf .dts .eac3 .flac .gsm .m4a .m4b .mka .mp2 .mp3
.oga .ogg .opus .rf64 .sph .spx .w64 .wav .wave .weba .wma .wv"""
MEDIA_SUFFIXES = frozenset(f"{VIDEO} {AUDIO}".split())
DEFAULT_OUT = Path("separated")


def plan_outputs(inputs: Sequence[Path], out: Path | None) -> dict[Path, Path]:
    """One file goes to `out` itself. Otherwise each gets a subfolder named after it, as briefly as is unique.

    A folder with no recordings stands for itself, so that it fails in its turn like any other bad input.
    """
    if out is not None and len(inputs) == 1 and not inputs[0].is_dir():
        return {inputs[0]: out}
    out = out or DEFAULT_OUT
    files = list({file.absolute(): file for path in inputs for file in _recordings(path, out)}.values())
    stems = Counter(file.stem.casefold() for file in files)
    folders: dict[Path, Path] = {}
    taken: set[str] = set()
    for file in files:
        name = base = file.stem if stems[file.stem.casefold()] == 1 else f"{file.stem}_{file.suffix[1:]}"
        copies = 1
        while name.casefold() in taken or not name.strip("."):
            copies += 1
            name = f"{base}_{copies}"
        taken.add(name.casefold())
        folders[file] = out / name
    return folders


def _recordings(path: Path, out: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files, left_out = [], []
    for entry in sorted(path.glob("[!.]*")):
        # A broken link is taken, to be reported as an input that cannot be read.
        if entry.suffix.lower() in MEDIA_SUFFIXES and (entry.is_file() or not entry.exists()):
            files.append(entry)
        elif not entry.is_dir():
            left_out.append(entry.name)
        elif out.resolve() not in (entry.resolve(), path.resolve()):
            left_out.append(f"{entry.name}/")
    if left_out:
        log.warning("%s: left out as subfolders, or as not named like video or audio: %s", path, ", ".join(left_out))
    return files or [path]
