"""`infer.py`: a submission for a split of the challenge."""

import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from lipsplit.data.challenge import SPEAKERS, ChallengeClip, list_clips, read_landmarks
from lipsplit.errors import ConfigError, InputError, OutputError
from lipsplit.files import atomic_path, check_writable, write_json
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.media.wav import write_wav
from lipsplit.pipeline.loading import load
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.progress import Progress
from lipsplit.results.folder import RESULT_FILE, is_complete, read_description, sha256
from lipsplit.results.result import Result
from lipsplit.types import Clip, FaceTrack

log = logging.getLogger(__name__)


def run(config: DictConfig, progress: Progress) -> None:
    data, out = config.data, Path(config.out).expanduser()
    clips = list_clips(data.root, data.split, data.tracks, data.scenes)
    check_writable(out)
    pipeline = load(config.pipeline, separator=config.separator, matcher=config.matcher, device=config.device)
    due = [clip for clip in clips if not _is_done(clip, out, pipeline)]
    if len(due) < len(clips):
        log.info("%d of %d clips are done already", len(clips) - len(due), len(clips))
    failures: dict[str, InputError] = {}
    done = 0
    for batch in _read_ahead(due, pipeline, config.clips_per_batch or (4 if _on_cpu(pipeline) else 128)):
        failures |= {clip.key: read for clip, read in batch.items() if isinstance(read, InputError)}
        usable = {clip: read for clip, read in batch.items() if isinstance(read, Clip)}
        for clip, result in zip(usable, pipeline.separate_talkers(list(usable.values())), strict=True):
            _write(result, out / clip.key, _provenance(clip, pipeline))
        progress("Separating clips", done := done + len(batch), len(due))
    log.info("%d clips are in %s", len(clips) - len(failures), out)
    if failures:
        listed = "".join(f"\n  {key}: {error}" for key, error in failures.items())
        raise InputError(f"{len(failures)} of {len(clips)} clips failed:{listed}")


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


def _read(clip: ChallengeClip, pipeline: Pipeline) -> Clip | InputError:
    def face(speaker: str) -> FaceTrack:
        video = VideoFrames(clip.folder / f"{speaker}.mp4")
        given = read_landmarks(clip.folder / f"{speaker}.pkl")
        return replace(given, source=video) if given else pipeline.tracker.track_one(video)

    try:
        return Clip(read_sound(clip.folder / "mix.wav")[:], [face(speaker) for speaker in SPEAKERS])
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


def _write(result: Result, folder: Path, provenance: dict[str, Any]) -> None:
    description = result.describe() | provenance
    files = {}
    for speaker, face, entry in zip(SPEAKERS, result.faces, description["faces"], strict=True):
        entry["file"] = f"{speaker}.wav"
        with atomic_path(folder / entry["file"]) as scratch:
            write_wav(scratch, face.sound)
            files[entry["file"]] = sha256(scratch)
    write_json(folder / RESULT_FILE, description | {"files": files})
