"""`infer.py`: a submission for a split of the challenge."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from lipsplit.challenge.clips import read_clip
from lipsplit.data.corpora.challenge import SPEAKERS, ChallengeClip, list_clips
from lipsplit.enhance.routing import REAL, REMIX, confusion, in_words
from lipsplit.errors import ConfigError, InputError, OutputError
from lipsplit.files import atomic_path, check_writable, sha256, write_json
from lipsplit.media.wav import write_wav
from lipsplit.pipeline.loading import load
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.progress import Progress
from lipsplit.results.folder import RESULT_FILE, is_complete, read_description
from lipsplit.results.result import Result
from lipsplit.types import Clip

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> None:
    data, out = config.data, Path(config.out).expanduser()
    clips = _shard(list_clips(data.root, data.split, data.tracks, data.scenes), str(config.shard))
    check_writable(out)
    pipeline = load(config.pipeline, **{name: config[name] for name in ("separator", "matcher", "device", "precision")})
    due = [clip for clip in clips if not _is_done(clip, out, pipeline)]
    if len(due) < len(clips):
        log.info("%d of %d clips are done already", len(clips) - len(due), len(clips))
    failures: dict[str, InputError] = {}
    done = 0
    batches = _read_ahead(due, pipeline, config.clips_per_batch or (4 if _on_cpu(pipeline) else 128))
    with _writing_behind() as write_later:
        for batch in batches:
            usable = {clip: read for clip, read in batch.items() if isinstance(read, Clip)}
            results = batch | _separate(usable, pipeline)
            failures |= {clip.key: error for clip, error in results.items() if isinstance(error, InputError)}
            write_later(partial(_write_all, results, out, pipeline))
            progress("Separating clips", done := done + len(batch), len(due))
    log.info("%d clips are in %s", len(clips) - len(failures), out)
    if pipeline.enhancer.router is not None:
        _report_routes([clip for clip in clips if clip.key not in failures], out)
    if failures:
        listed = "".join(f"\n  {key}: {error}" for key, error in failures.items())
        raise InputError(f"{len(failures)} of {len(clips)} clips failed:{listed}")


def _separate(clips: dict[ChallengeClip, Clip], pipeline: Pipeline) -> dict[ChallengeClip, Result | InputError]:
    """A vote that reads pixels is the first to open a video. One that is damaged costs only its own clip."""
    try:
        return dict(zip(clips, pipeline.separate_talkers(list(clips.values())), strict=True))
    except InputError as error:
        if len(clips) == 1:
            return dict.fromkeys(clips, error)
        return {key: _separate({key: clip}, pipeline)[key] for key, clip in clips.items()}


def _report_routes(clips: Sequence[ChallengeClip], out: Path) -> None:
    """The folders say each clip's scene. The router was never told, and they are consulted only now."""
    routes = [(clip.scene, (read_description(out / clip.key) or {})["enhancement"]["route"]) for clip in clips]
    counts = confusion(routes)
    log.info("Routed %s", in_words(counts))
    if misrouted := counts[REMIX][REAL]:
        log.warning("%d remix clips were enhanced, so their SI-SDR, PESQ and STOI may have changed", misrouted)


def _shard(clips: Sequence[ChallengeClip], shard: str) -> list[ChallengeClip]:
    """A clip has the same sound in both tracks. They stay side by side, so that it is separated once."""
    if not (match := re.fullmatch(r"(\d+)/(\d+)", shard)) or not 1 <= int(match[1]) <= int(match[2]):
        raise ConfigError(f"shard must be such as 1/4 for the first of four, not {shard}")
    sound = attrgetter("scene", "folder.name")
    groups = [list(group) for _, group in groupby(sorted(clips, key=sound), sound)]
    return [clip for group in groups[int(match[1]) - 1 :: int(match[2])] for clip in group]


def _on_cpu(pipeline: Pipeline) -> bool:
    return pipeline.separator.device.type == "cpu"


def _read_ahead(
    clips: Sequence[ChallengeClip], pipeline: Pipeline, size: int
) -> Iterator[dict[ChallengeClip, Clip | InputError]]:
    """Reads the next batch while the last is being separated."""

    def read(start: int) -> dict[ChallengeClip, Clip | InputError]:
        return {clip: _read(clip, pipeline) for clip in clips[start : start + size]}

    with ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(read, 0)
        for start in range(0, len(clips), size):
            current, ahead = ahead, reader.submit(read, start + size)
            yield current.result()


@contextmanager
def _writing_behind() -> Iterator[Callable[[Callable[[], None]], None]]:
    """Writes one batch while the next is being separated. A failure to write surfaces at the next, or at the end."""
    with ThreadPoolExecutor(1) as writer:
        pending = writer.submit(lambda: None)

        def write_later(write: Callable[[], None]) -> None:
            nonlocal pending
            pending.result()
            pending = writer.submit(write)

        yield write_later
        pending.result()


def _read(clip: ChallengeClip, pipeline: Pipeline) -> Clip | InputError:
    try:
        return read_clip(clip.folder, pipeline)
    except InputError as error:
        return error


def _provenance(clip: ChallengeClip, pipeline: Pipeline) -> dict[str, Any]:
    """What a finished clip was made with and from."""
    names = ["mix.wav", *(f"{speaker}.{suffix}" for speaker in SPEAKERS for suffix in ("pkl", "mp4"))]
    inputs = {name: sha256(path) for name in names if (path := clip.folder / name).is_file()}
    return {"recipe": pipeline.fingerprint, "inputs": inputs}


def _is_done(clip: ChallengeClip, out: Path, pipeline: Pipeline) -> bool:
    folder = out / clip.key
    if folder.resolve() == clip.folder.resolve() or (folder / "mix.wav").exists():
        raise OutputError(
            f"{out}: holds the challenge's data, whose references would be overwritten; choose another out="
        )
    if (earlier := read_description(folder)) is None:
        return False
    if earlier.get("recipe") != pipeline.fingerprint:
        raise ConfigError(f"{out}: was written with other models or settings; choose another out=, or delete it")
    return earlier.get("inputs") == _provenance(clip, pipeline)["inputs"] and is_complete(folder)


def _write_all(results: Mapping[ChallengeClip, object], out: Path, pipeline: Pipeline) -> None:
    for clip, result in results.items():
        if isinstance(result, Result):
            _write(result, out / clip.key, _provenance(clip, pipeline))


def _write(result: Result, folder: Path, provenance: dict[str, Any]) -> None:
    description = result.describe() | provenance
    files = {}
    for speaker, face, entry in zip(SPEAKERS, result.faces, description["faces"], strict=True):
        entry["file"] = f"{speaker}.wav"
        with atomic_path(folder / entry["file"]) as scratch:
            write_wav(scratch, face.sound)
            files[entry["file"]] = sha256(scratch)
    write_json(folder / RESULT_FILE, description | {"files": files})
