"""`infer.py`: separates every mixture of a corpus, which for the challenge gives a submission."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any, Literal, NamedTuple

from omegaconf import DictConfig, OmegaConf
from pydantic import PositiveInt, field_validator

from lipsplit.challenge.estimates import EstimatesFolder
from lipsplit.challenge.streams import check_streams_folder, read_streams
from lipsplit.data.corpora import EvaluationData
from lipsplit.data.corpora.challenge import read_landmarks
from lipsplit.data.records import Mixture
from lipsplit.enhance.routing import REAL, REMIX, confusion, in_words
from lipsplit.errors import ConfigError, InputError, OutputError
from lipsplit.files import check_writable
from lipsplit.media.audio import read_sound
from lipsplit.media.video import VideoFrames
from lipsplit.pipeline.loading import load
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.progress import Progress
from lipsplit.results.folder import read_description
from lipsplit.results.result import Result
from lipsplit.settings import Settings, UserPath, validate
from lipsplit.types import FRAME_RATE, STREAMS, Clip, FaceTrack, Floats, frame_count

log = logging.getLogger(__name__)


class InferSettings(Settings):
    data: EvaluationData
    pipeline: dict[str, Any]
    out: UserPath
    separator: str | None
    matcher: str | None
    streams: UserPath | None
    allow_imports: list[str]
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


class ClipInput(NamedTuple):
    """What was read of a mixture. `streams` is (2, samples), if they are given."""

    clip: Clip
    streams: Floats | None


def run(config: DictConfig, progress: Progress) -> None:
    settings = validate(InferSettings, OmegaConf.to_object(config))
    out = settings.out
    everything = settings.data.read(answers=False).evaluation
    _check_apart(everything, out)
    if settings.streams:
        check_streams_folder(settings.streams, everything, out)
    mixtures = _shard(everything, *map(int, settings.shard.split("/")))
    check_writable(out)
    pipeline = _load(settings)
    folder = EstimatesFolder(out, pipeline, settings.streams)
    folder.check_pipeline()
    due = [mixture for mixture in mixtures if not folder.has(mixture)]
    if len(due) < len(mixtures):
        log.info("%d of %d clips are done already", len(mixtures) - len(due), len(mixtures))

    size = settings.clips_per_batch or (4 if pipeline.device.type == "cpu" else 128)
    failures = _separate_all(due, folder, size, progress)

    written = {clip: read_description(out / clip.name) or {} for clip in mixtures if clip.name not in failures}
    if written:
        folder.claim()
    log.info("%d clips are in %s", len(written), out)
    if pipeline.enhancer.router is not None and everything[0].track:
        _report_routes(written)
    if failures:
        listed = "".join(f"\n  {name}: {error}" for name, error in failures.items())
        raise InputError(f"{len(failures)} of {len(mixtures)} clips failed:{listed}")
    _report_unseen_faces(written)


def read_clip(mixture: Mixture, pipeline: Pipeline) -> Clip:
    """What a pipeline is given of a mixture: its sound, its videos and their landmarks, and nothing else."""
    sound, videos = read_sound(mixture.path)[:], [source.video for source in mixture.sources]
    if len(videos) > STREAMS or (len(videos) < STREAMS and not any(videos)):
        raise InputError(f"has {len(videos)} sources; it needs {STREAMS}, or one with a video")

    def face(path: Path | None) -> FaceTrack:
        if path is None:
            return FaceTrack.from_landmarks([])  # It gets the stream that the other face leaves.
        video, given = VideoFrames(path), read_landmarks(path.with_suffix(".pkl"))
        # A benchmark's mixture may be only the start of its videos.
        frames = frame_count(len(sound)) + FRAME_RATE
        found = replace(given, source=video) if given else pipeline.tracker.track_one(video, frames)
        return pipeline.landmarks(found) if pipeline.landmarks else found

    return Clip(sound, [face(video) for video in videos] if any(videos) else [])


def _load(settings: InferSettings) -> Pipeline:
    precision = settings.pipeline["precision"]
    if settings.precision not in ("fp32", precision):
        raise ConfigError(f"precision={settings.precision} and pipeline.precision={precision} differ; give only one")
    if settings.streams and (settings.separator or precision != "fp32"):
        raise ConfigError("streams= takes the separator's place, so separator= and precision= do not apply")
    return load(
        settings.pipeline,
        separator=False if settings.streams else settings.separator,
        precision=precision,
        **settings.model_dump(include={"matcher", "device", "allow_imports"}),
    )


def _separate_all(
    mixtures: Sequence[Mixture], folder: EstimatesFolder, size: int, progress: Progress
) -> dict[str, InputError]:
    """Gives the clips that failed. While a batch is separated, the next is read and the last is written."""

    def read(mixture: Mixture) -> ClipInput | InputError:
        try:
            clip = read_clip(mixture, folder.pipeline)
            streams = read_streams(folder.streams, mixture, len(clip.mixture)) if folder.streams else None
        except InputError as error:
            return error
        return ClipInput(clip, streams)

    def write(inputs: Mapping[Mixture, ClipInput], results: Mapping[Mixture, object]) -> None:
        if finished := {mixture: result for mixture, result in results.items() if isinstance(result, Result)}:
            folder.claim()
        for mixture, result in finished.items():
            folder.write(mixture, inputs[mixture].clip, result)

    failures, done = dict[str, InputError](), 0
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(1) as writer:
        writing = writer.submit(write, {}, {})
        inputs = zip(mixtures, reader.map(read, mixtures, buffersize=size), strict=True)
        for batch in map(dict, batched(inputs, size, strict=False)):
            usable = {mixture: given for mixture, given in batch.items() if isinstance(given, ClipInput)}
            results = batch | _separate(usable, folder.pipeline)
            failures |= {mixture.name: error for mixture, error in results.items() if isinstance(error, InputError)}
            writing.result()
            writing = writer.submit(write, usable, results)
            progress("Separating clips", done := done + len(batch), len(mixtures))
        writing.result()
    return failures


def _separate(inputs: dict[Mixture, ClipInput], pipeline: Pipeline) -> dict[Mixture, Any]:
    """A vote that reads pixels is the first to open a video. One that is damaged costs only its own clip."""
    clips = [given.clip for given in inputs.values()]
    streams = [given.streams for given in inputs.values() if given.streams is not None]
    try:
        return dict(zip(inputs, pipeline.separate_talkers(clips, streams or None) if clips else [], strict=True))
    except InputError as error:
        if len(inputs) == 1:
            return dict.fromkeys(inputs, error)
        return {mixture: _separate({mixture: given}, pipeline)[mixture] for mixture, given in inputs.items()}


def _report_unseen_faces(written: Mapping[Mixture, Mapping[str, Any]]) -> None:
    videos = {clip: sum(source.video is not None for source in clip.sources) for clip in written}
    unseen = {clip: len(result["unseen"]) for clip, result in written.items() if result.get("unseen")}
    guessed = [clip for clip, count in unseen.items() if count == videos[clip]]
    if guessed and len(guessed) == sum(map(bool, videos.values())):
        raise InputError(
            f"no face was found in the videos of any of the {len(guessed)} clips, such as {guessed[0].name}, so the "
            "order of their voices is a guess. A video must show the whole face, and not a crop of the mouth"
        )
    if unseen:
        log.warning(
            "%d of %d clips have a video in which no face was found, such as %s. In %d of them there is no face at "
            "all, so the order of the voices is a guess",
            *(len(unseen), len(written), next(iter(unseen)).name, len(guessed)),
        )


def _report_routes(written: Mapping[Mixture, Mapping[str, Any]]) -> None:
    """The folders say each clip's scene. The router was never told, and they are consulted only now."""
    counts = confusion([(clip.scene, result["enhancement"]["route"]) for clip, result in written.items()])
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
