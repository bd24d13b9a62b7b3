"""`lipsplit separate`."""

import hashlib
import sys
import time
from argparse import Namespace
from collections import deque
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from lipsplit.cli.console import log, progress_bars, unexpected
from lipsplit.cli.inputs import plan_outputs
from lipsplit.errors import ConfigError, InputError, LipsplitError
from lipsplit.files import sha256
from lipsplit.media.recording import check_recording
from lipsplit.media.selection import Selection
from lipsplit.results.folder import RESULT_FILE, FolderBusy, check_folder, is_complete, locked, read_description
from lipsplit.results.rttm import RTTM_FILE, read_rttm

if TYPE_CHECKING:
    from lipsplit.pipeline.pipeline import Pipeline
    from lipsplit.results.result import Result


def run(options: Namespace) -> None:
    started = time.time()
    selection = Selection(options.start, options.end, options.audio_stream, options.channel)
    folders = plan_outputs(options.inputs, options.out)
    _check_options(options, len(folders))

    @cache
    def pipeline() -> Pipeline:
        # Only now, so that what can be refused at a glance does not wait for torch.
        from lipsplit.pipeline.loading import load

        names = "matcher", "device", "precision", "fan", "loudness"
        chosen = {name: getattr(options, name) for name in names}
        chosen["separator"] = False if options.streams else options.separator
        chosen["denoise"] = options.denoiser or options.denoise
        try:
            with progress_bars() as progress:
                return load(options.pipeline, **chosen, allow_imports=options.allow_import, progress=progress)
        except LipsplitError as error:
            log.error("%s", error)  # It would be the same for every input.
            sys.exit(1)

    def separate(source: Path, wait: bool = False) -> None:
        folder = folders[source]
        first_track = _check_input(source, selection, options)
        with locked(folder, wait):
            check_folder(folder, [first_track, *_certain_files(options)], source)
            request = _request(source, options, pipeline())
            if folder != options.out and _is_done(folder, request, since=started if options.force else 0):
                log.info("%s is done already, in %s", source, folder)
            else:
                _separate(source, folder, selection, options, pipeline(), request)

    if len(folders) == 1 and not options.inputs[0].is_dir():
        separate(*folders)
    else:
        _run_batch(list(folders), separate)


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
    if options.turns:
        read_rttm(options.turns)
    for sample in [*dict(options.enrol).values(), *(options.streams or ())]:
        check_recording(sample)


def _check_input(source: Path, selection: Selection, options: Namespace) -> str:
    """Gives the name that the first track will have."""
    if source.is_dir():
        raise InputError(f"{source}: has no video or audio files (subfolders are not searched)")
    has_picture = check_recording(source, selection)
    if options.video and not has_picture:
        raise InputError(f"{source}: has no picture, so no videos can be made of it")
    return "face1.wav" if has_picture else "voice1.wav"


def _certain_files(options: Namespace) -> list[str]:
    return ["index.html"] * options.page + [RTTM_FILE] * (not options.turns)


def _is_done(folder: Path, request: str, since: float) -> bool:
    """With --force, only what another copy of the command has written meanwhile counts."""
    same = (read_description(folder) or {}).get("request") == request
    return same and (folder / RESULT_FILE).stat().st_mtime > since and is_complete(folder)


def _separate(
    source: Path, folder: Path, selection: Selection, options: Namespace, pipeline: Pipeline, request: str
) -> None:
    with progress_bars() as progress:
        given = {"enrol": dict(options.enrol), "streams": options.streams}
        result = pipeline.separate(source, **vars(selection), **given, progress=progress)
        result = result.corrected(options.turns) if options.turns else result
        wanted = {"full_band": options.full_band, "video": options.video, "page": options.page}
        result.save(folder, **wanted, request=request, progress=progress)
    _summarise(result, source, folder)
    if options.page:
        log.info("Look and listen: %s", folder / "index.html")


def _request(source: Path, options: Namespace, pipeline: Pipeline) -> str:
    """A digest of everything that decides the result."""
    settings = ("start", "end", "audio_stream", "channel", "full_band", "video", "page")
    files = [*options.enrol, *(("", path) for path in (source, options.turns, *(options.streams or ())) if path)]
    facts = [version("lipsplit"), pipeline.fingerprint, [getattr(options, name) for name in settings]]
    return hashlib.sha256(repr([facts, [(name, sha256(path)) for name, path in files]]).encode()).hexdigest()[:32]


def _summarise(result: Result, source: Path, folder: Path) -> None:
    if not result.assigned:
        cause = "has no picture" if result.recording.picture is None else "shows no face"
        log.info("%s %s, so its voices are unassigned", source, cause)
    confidences = {face.label: f", confidence {face.confidence:.2f}" for face in result.faces}
    for track in result.tracks:
        who = "no visible face: " if track is result.other else f"{track.name}: " if track.name else ""
        talks = f"talks for {track.talk_seconds:.1f} s{confidences.get(track.label, '')}"
        log.info("%s  %s%s", folder / track.file, who, "never talks" if track.silent else talks)
    if result.crowded:
        seconds, first = sum(end - start for start, end in result.crowded), result.crowded[0][0]
        log.warning(
            "more than two people seem to talk at once for %.0f s, first at %.0f s; only two voices are told apart",
            *(seconds, first),
        )
