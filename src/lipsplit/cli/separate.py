"""`lipsplit separate`."""

import hashlib
import sys
import time
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from lipsplit.cli.console import log, plain_messages, progress_bars, unexpected
from lipsplit.cli.correct import check_corrections, finish, load_transcriber
from lipsplit.cli.inputs import plan_outputs
from lipsplit.errors import ConfigError, InputError, LipsplitError
from lipsplit.files import sha256
from lipsplit.media.recording import check_recording
from lipsplit.media.selection import Selection
from lipsplit.results.folder import RESULT_FILE, FolderBusy, check_folder, is_complete, locked, read_description
from lipsplit.results.turn_files import RTTM_FILE

if TYPE_CHECKING:
    from lipsplit.pipeline.pipeline import Pipeline
    from lipsplit.results.result import Result
    from lipsplit.results.transcription import Transcriber


def run(options: Namespace) -> None:
    command = _Command(options)
    if len(command.folders) == 1 and not options.inputs[0].is_dir():
        command.separate(next(iter(command.folders)))
    else:
        _run_batch(list(command.folders), command.separate)


class _Command:
    """The checked options, and the models, which are loaded only for an input that passes a first look."""

    def __init__(self, options: Namespace) -> None:
        self.options, self.started = options, time.time()
        self.selection = Selection(options.start, options.end, options.audio_stream, options.channel)
        self.folders = plan_outputs(options.inputs, options.out)
        _check_options(options, len(self.folders))

    @cached_property
    def pipeline(self) -> Pipeline:
        from lipsplit.pipeline.loading import load

        options = self.options
        chosen = {name: getattr(options, name) for name in ("matcher", "device", "precision", "fan", "loudness")}
        chosen["separator"] = False if options.streams else options.separator
        chosen["denoise"] = options.denoiser or options.denoise
        # A model that fails to load would fail for every input, so that ends the command.
        with plain_messages(), progress_bars() as progress:
            return load(options.pipeline, **chosen, allow_imports=options.allow_import, progress=progress)

    @cached_property
    def transcriber(self) -> Transcriber | None:
        with plain_messages():
            return load_transcriber(self.options)

    def separate(self, source: Path, wait: bool = False) -> None:
        options, folder = self.options, self.folders[source]
        if source.is_dir():
            raise InputError(f"{source}: has no video or audio files (subfolders are not searched)")
        has_picture = check_recording(source, self.selection)
        if options.video and not has_picture:
            raise InputError(f"{source}: has no picture, so no videos can be made of it")
        with locked(folder, wait):
            check_folder(folder, _certain_files(options, has_picture), source)
            request = _request(source, options, self.pipeline)
            if folder != options.out and _is_done(folder, request, since=self.started if options.force else 0):
                log.info("%s is done already, in %s", source, folder)
            else:
                self._separate_into(folder, source, request)

    def _separate_into(self, folder: Path, source: Path, request: str) -> None:
        options, transcriber = self.options, self.transcriber
        given = {**vars(self.selection), "enrol": dict(options.enrol), "streams": options.streams}
        wanted = {name: getattr(options, name) for name in ("sample_rate", "full_band", "video", "page")}
        with progress_bars() as progress:
            result = finish(self.pipeline.separate(source, **given, progress=progress), options, transcriber, progress)
            result.save(folder, **wanted, request=request, progress=progress)
        _summarise(result, source, folder)
        if options.page:
            log.info("Look and listen: %s", folder / "index.html")


def _run_batch(sources: list[Path], separate: Callable[[Path, bool], None]) -> None:
    """Goes on past a recording that fails. One that another run holds comes last, in case that run never ends it."""
    failed = []
    queue = deque((source, False) for source in sources)
    while queue:
        source, wait = queue.popleft()
        try:
            separate(source, wait)
        except FolderBusy:
            log.info("%s is being separated by another run", source)
            queue.append((source, True))
        except ConfigError:
            raise
        except Exception as error:
            log.error("%s", error if isinstance(error, LipsplitError) else f"{source}: {unexpected(error)}")
            failed.append(source)
    if failed and len(sources) > 1:
        log.error("%d of %d inputs failed: %s", len(failed), len(sources), ", ".join(map(str, failed)))
    if failed:
        sys.exit(1)


def _check_options(options: Namespace, inputs: int) -> None:
    if len(dict(options.enrol)) < len(options.enrol):
        raise ConfigError("--enrol gives one name twice; join that person's samples into one file")
    for option in ("turns", "streams"):
        if getattr(options, option) and inputs > 1:
            raise ConfigError(f"--{option} is for one recording, and there are {inputs} inputs")
    if options.streams and (options.separator or options.precision):
        raise ConfigError("--streams takes the place of the separator, so it goes with no --separator or --precision")
    check_corrections(options)
    for sample in [*dict(options.enrol).values(), *(options.streams or ())]:
        check_recording(sample)


def _certain_files(options: Namespace, has_picture: bool) -> list[str]:
    """Those that the result will have whatever is in the recording."""
    names = ["index.html"] if options.page else []
    if not options.turns:
        names.append(RTTM_FILE)
    if not (options.turns or options.name or options.enrol):
        names.append("face1.wav" if has_picture else "voice1.wav")
    return names


def _is_done(folder: Path, request: str, since: float) -> bool:
    """With --force, only what another copy of the command has written meanwhile counts."""
    same = (read_description(folder) or {}).get("request") == request
    return same and (folder / RESULT_FILE).stat().st_mtime > since and is_complete(folder)


def _request(source: Path, options: Namespace, pipeline: Pipeline) -> str:
    """A digest of everything that decides the result."""
    settings = ["start", "end", "audio_stream", "channel", "sample_rate", "full_band", "video", "page"]
    settings += ["name", "transcribe", "whisper", "language"]
    files = [*options.enrol, *(("", path) for path in (source, options.turns, *(options.streams or ())) if path)]
    facts = [version("lipsplit"), pipeline.fingerprint, [getattr(options, name) for name in settings]]
    return hashlib.sha256(repr([facts, [(name, sha256(path)) for name, path in files]]).encode()).hexdigest()[:32]


def _summarise(result: Result, source: Path, folder: Path) -> None:
    if not result.assigned:
        cause = "has no picture" if result.recording.picture is None else "shows no face"
        log.info("%s %s, so its voices are unassigned", source, cause)
    for track in result.tracks:
        named = f"{track.name}: " if track.name and track.stem == track.label else ""
        who = "no visible face: " if track is result.other else named
        log.info("%s  %s%s", folder / track.file, who, track.summary)
    if result.crowded:
        seconds, first = sum(end - start for start, end in result.crowded), result.crowded[0][0]
        log.warning(
            "more than two people seem to talk at once for %.0f s, first at %.0f s; only two voices are told apart",
            seconds,
            first,
        )
