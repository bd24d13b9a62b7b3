"""Makes Libri2Mix (16 kHz, min, clean) from LibriSpeech and the lists of mixtures that its authors publish.

The clean mixtures do not depend on WHAM!'s noise, which the authors' own script fetches and augments all the same.
"""

import logging
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import soundfile

from lipsplit.data.corpora.libri2mix import LIBRISPEECH_PARTS
from lipsplit.data.corpora.table import read_table
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import InputError
from lipsplit.files import atomic_path, sha256, writing_to
from lipsplit.progress import Progress
from lipsplit.types import SAMPLE_RATE

log = logging.getLogger("lipsplit")


class Origin(NamedTuple):
    """The addresses of two folders, and the SHA-256 of each part of LibriSpeech."""

    librispeech: str
    lists: str
    digests: dict[str, str]


PUBLISHED = Origin(
    "https://www.openslr.org/resources/12",
    "https://raw.githubusercontent.com/JorisCos/LibriMix/b898ca375c03e4039cdb3dbe3dd485aad58ec7d1/metadata/Libri2Mix",
    {
        "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
        "train-clean-360": "146a56496217e96c14334a160df97fffedd6e0a04e66b9c5af0d40be3c792ecf",
    },
)


def make_libri2mix(data: Path, origin: Origin, progress: Progress) -> None:
    """Into `data/libri2mix`. A split gets its name only when it is whole, so one that is there is left alone."""
    for split in ("dev", "train-360"):
        folder, part = data / "libri2mix/wav16k/min" / split, LIBRISPEECH_PARTS[split]
        if folder.is_dir() or (data / "libri2mix/Libri2Mix/wav16k/min" / split).is_dir():
            continue
        listing = download(f"{origin.lists}/libri2mix_{part}.csv", data / "downloads", progress)
        fetch_librispeech(data, part, origin, progress)
        rows, unfinished = [row for _, row in read_table(listing, ["mixture_id"])], folder.with_name(f".{split}")
        with ThreadPoolExecutor() as threads:
            for done, _ in enumerate(
                threads.map(lambda row, to=unfinished: mix(row, data / "LibriSpeech", to), rows), 1
            ):
                progress(f"Mixing {split}", done, len(rows))
        unfinished.rename(folder)
        log.info("Made %d mixtures in %s", len(rows), folder)


def mix(row: dict[str, str], librispeech: Path, folder: Path) -> None:
    name = Path(f"{row['mixture_id']}.wav").name
    if (folder / "mix_clean" / name).exists():
        return
    files = [SoundFile.open(librispeech / row[f"source_{n}_path"]) for n in (1, 2)]
    first, second = (file[: min(map(len, files))] * float(row[f"source_{n}_gain"]) for n, file in enumerate(files, 1))
    for kind, wave in ("s1", first), ("s2", second), ("mix_clean", first + second):
        with atomic_path(folder / kind / name) as scratch:
            soundfile.write(scratch, wave, SAMPLE_RATE, format="WAV")


def fetch_librispeech(data: Path, part: str, origin: Origin, progress: Progress) -> None:
    if (folder := data / "LibriSpeech" / part).is_dir():
        return
    archive = download(f"{origin.librispeech}/{part}.tar.gz", data / "downloads", progress)
    if sha256(archive) != origin.digests[part]:
        raise InputError(f"{archive}: is not LibriSpeech's {part}, by its checksum; delete it, and rerun")
    unpacked = archive.with_name(part)
    log.info("Unpacking %s", archive)
    with writing_to(unpacked), tarfile.open(archive, "r|gz") as tar:
        tar.extractall(unpacked, filter="data")
        folder.parent.mkdir(exist_ok=True)
        (unpacked / "LibriSpeech" / part).rename(folder)
        shutil.rmtree(unpacked)


def download(url: str, folder: Path, progress: Progress) -> Path:
    """Carries on from what an earlier attempt left."""
    if (path := folder / url.rpartition("/")[2]).exists():
        return path
    partial = path.with_name(f"{path.name}.part")
    log.info("Fetching %s", url)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            partial.open("ab") as file,
            urlopen(Request(url, headers={"Range": f"bytes={file.tell()}-"}), timeout=60) as reply,
        ):
            if reply.status != HTTPStatus.PARTIAL_CONTENT:
                file.seek(file.truncate(0))
            total = file.tell() + int(reply.headers.get("Content-Length", 0))
            while block := reply.read(1 << 20):
                file.write(block)
                progress(f"Fetching {path.name}", file.tell(), total)
            if file.tell() < total:
                raise ConnectionError("the connection closed early")
    except (OSError, HTTPException) as error:
        already_whole = isinstance(error, HTTPError) and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        if not already_whole:
            raise InputError(f"{url}: cannot be fetched ({error}); rerun to carry on, or save it as {path}") from error
    return partial.rename(path)
