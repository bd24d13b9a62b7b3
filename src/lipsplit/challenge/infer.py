"""`infer.py`: separates every mixture of a corpus, which for the challenge gives a submission."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any, Literal

from omegaconf import DictConfig, OmegaConf
from pydantic import PositiveInt, field_validator

from lipsplit.data.corpora import EvaluationData
from lipsplit.data.corpora.challenge import read_landmarks
from lipsplit.data.records import Mixture
from lipsplit.enhance.routing import REAL, REMIX, confusion, in_words
from lipsplit.errors import ConfigError, InputError, OutputError
from lipsplit.files import atomic_path, check_writable, sha256, write_json
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.media.wav import write_wav
from lipsplit.pipeline.loading import load
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.progress import Progress
from lipsplit.results.folder import RESULT_FILE, is_complete, read_description
from lipsplit.results.result import Result
from lipsplit.settings import Settings, UserPath, validate
from lipsplit.types import Clip, FaceTrack

log = logging.getLogger(__name__)


class InferSettings(Settings):
    data: EvaluationData
    pipeline: dict[str, Any]
    out: UserPath
    separator: str | None
    matcher: str | None
    device: str
    precision: Literal["fp32", "bf16", "auto"]
    clips_per_batch: PositiveInt | None
    shard: str

    @field_validator("shard")
    @classmethod
    def _is_a_part(cls, shard: str) -> str:
        part, _, parts = shard.partition("/")
        if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
            raise ValueError(f"must be such as 1/4 for the first of four, not {shard}")
        return shard


def run(config: DictConfig, progress: Progress) -> None:
    settings = validate(InferSettings, OmegaConf.to_object(config))
    out, precision = settings.out, settings.pipeline["precision"]
    if settings.precision not in ("fp32", precision):
        raise ConfigError(f"precision={settings.precision} and pipeline.precision={precision} differ; give only one")
    everything = settings.data.read(answers=False).evaluation
    _check_apart(everything, out)
    mixtures = _shard(everything, *map(int, settings.shard.split("/")))
    check_writable(out)
    chosen = settings.model_dump(include={"separator", "matcher", "device"})
    pipeline = load(settings.pipeline, precision=precision, **chosen)
    due = [mixture for mixture in mixtures if not _is_done(mixture, out, pipeline)]
    if len(due) < len(mixtures):
        log.info("%d of %d clips are done already", len(mixtures) - len(due), len(mixtures))

    size = settings.clips_per_batch or (4 if pipeline.separator.device.type == "cpu" else 128)
    failures = _separate_all(due, pipeline, size, out, progress)

    written = [mixture for mixture in mixtures if mixture.name not in failures]
    log.info("%d clips are in %s", len(written), out)
    if pipeline.enhancer.router is not None and everything[0].track:
        _report_routes(written, out)
    if failures:
        listed = "".join(f"\n  {name}: {error}" for name, error in failures.items())
        raise InputError(f"{len(failures)} of {len(mixtures)} clips failed:{listed}")


def read_clip(mixture: Mixture, pipeline: Pipeline) -> Clip:
    """What a pipeline is given of a mixture: its sound, its videos and their landmarks, and nothing else."""

    def face(path: Path) -> FaceTrack:
        video, given = VideoFrames(path), read_landmarks(path.with_suffix(".pkl"))
        found = replace(given, source=video) if given else pipeline.tracker.track_one(video)
        return pipeline.landmarks(found) if pipeline.landmarks else found

    return Clip(read_sound(mixture.path)[:], [face(source.video) for source in mixture.sources if source.video])


def _separate_all(
    mixtures: Sequence[Mixture], pipeline: Pipeline, size: int, out: Path, progress: Progress
) -> dict[str, InputError]:
    """Gives the clips that failed. While a batch is separated, the next is read and the last is written."""

    def read(mixture: Mixture) -> Clip | InputError:
        try:
            return read_clip(mixture, pipeline)
        except InputError as error:
            return error

    def write(results: Mapping[Mixture, Result | InputError]) -> None:
        for mixture, result in results.items():
            if isinstance(result, Result):
                _write(result, out / mixture.name, _made_from(mixture, pipeline))

    failures, done = dict[str, InputError](), 0
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write, {})
        clips = zip(mixtures, reader.map(read, mixtures, buffersize=size), strict=True)
        for batch in map(dict, batched(clips, size, strict=False)):
            results = batch | _separate({key: clip for key, clip in batch.items() if isinstance(clip, Clip)}, pipeline)
            failures |= {mixture.name: error for mixture, error in results.items() if isinstance(error, InputError)}
            writing.result()
            writing = writer.submit(write, results)
            progress("Separating clips", done := done + len(batch), len(mixtures))
        writing.result()
    return failures


def _separate(clips: dict[Mixture, Clip], pipeline: Pipeline) -> dict[Mixture, Any]:
    """A vote that reads pixels is the first to open a video. One that is damaged costs only its own clip."""
    try:
        return dict(zip(clips, pipeline.separate_talkers(list(clips.values())), strict=True))
    except InputError as error:
        if len(clips) == 1:
            return dict.fromkeys(clips, error)
        return {key: _separate({key: clip}, pipeline)[key] for key, clip in clips.items()}


def _report_routes(mixtures: Sequence[Mixture], out: Path) -> None:
    """The folders say each clip's scene. The router was never told, and they are consulted only now."""
    counts = confusion(
        [(clip.scene, (read_description(out / clip.name) or {})["enhancement"]["route"]) for clip in mixtures]
    )
    log.info("Routed %s", in_words(counts))
    if misrouted := counts[REMIX][REAL]:
        log.warning("%d remix clips were enhanced, so their SI-SDR, PESQ and STOI may have changed", misrouted)


def _shard(mixtures: Sequence[Mixture], part: int, parts: int) -> list[Mixture]:
    """Clips of one recording, as in the challenge's two tracks, stay side by side, so that it is separated once."""
    recordings = set(sorted({mixture.recording for mixture in mixtures})[part - 1 :: parts])
    return sorted((clip for clip in mixtures if clip.recording in recordings), key=lambda clip: clip.recording)


def _check_apart(mixtures: Sequence[Mixture], out: Path) -> None:
    """Estimates have the names that references often have."""
    paths = [path for mixture in mixtures for path in (mixture.path, *(source.path for source in mixture.sources))]
    corpus_folders = {parent.resolve() for parent in {path.parent for path in paths if path}}
    for folder in (out / mixture.name for mixture in mixtures):
        if folder.resolve() in corpus_folders or (folder / "mix.wav").exists():
            raise OutputError(f"{out}: holds the corpus, whose references would be overwritten; choose another out=")


def _made_from(mixture: Mixture, pipeline: Pipeline) -> dict[str, Any]:
    """The digests of the pipeline and the files that a finished clip depends on."""
    paths = {"mix.wav": mixture.path}
    for number, source in enumerate(mixture.sources, 1):
        if source.video:
            paths |= {f"s{number}.pkl": source.video.with_suffix(".pkl"), f"s{number}.mp4": source.video}
    return {"recipe": pipeline.fingerprint, "inputs": {name: sha256(x) for name, x in paths.items() if x.is_file()}}


def _is_done(mixture: Mixture, out: Path, pipeline: Pipeline) -> bool:
    if (earlier := read_description(folder := out / mixture.name)) is None:
        return False
    if earlier.get("recipe") != pipeline.fingerprint:
        raise ConfigError(f"{out}: was written with other models or settings; choose another out=, or delete it")
    return earlier.get("inputs") == _made_from(mixture, pipeline)["inputs"] and is_complete(folder)


def _write(result: Result, folder: Path, made_from: dict[str, Any]) -> None:
    description, files = result.describe() | made_from, {}
    for number, (face, entry) in enumerate(zip(result.faces, description["faces"], strict=True), 1):
        entry["file"] = f"s{number}.wav"
        with atomic_path(folder / entry["file"]) as scratch:
            write_wav(scratch, face.sound)
            files[entry["file"]] = sha256(scratch)
    write_json(folder / RESULT_FILE, description | {"files": files})
