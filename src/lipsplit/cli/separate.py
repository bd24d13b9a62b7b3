"""`lipsplit separate`."""

import hashlib
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from lipsplit.cli.console import log, progress_bars
from lipsplit.cli.inputs import plan_outputs
from lipsplit.errors import ConfigError, InputError, OutputError
from lipsplit.files import sha256
from lipsplit.media.recording import check_recording
from lipsplit.media.selection import Selection
from lipsplit.results.folder import check_folder, is_complete, read_description
from lipsplit.results.rttm import RTTM_FILE, read_rttm

if TYPE_CHECKING:
    from lipsplit.pipeline.pipeline import Pipeline
    from lipsplit.results.result import Result


def run(options: Namespace) -> None:
    """A recording that fails does not stop the others."""
    folders, enrolments = plan_outputs(options.inputs, options.out), dict(options.enrol)
    if len(enrolments) < len(options.enrol):
        raise ConfigError("--enrol gives one name twice; join that person's samples into one file")
    if options.turns and len(folders) > 1:
        raise ConfigError(f"{options.turns}: holds the turns of one recording, and there are {len(folders)} inputs")
    if options.turns:
        read_rttm(options.turns)
    for sample in enrolments.values():
        check_recording(sample)

    @cache
    def pipeline() -> Pipeline:
        # Only now, so that what can be refused at a glance does not wait for torch.
        from lipsplit.pipeline.loading import load

        chosen = {
            name: getattr(options, name) for name in ("separator", "matcher", "device", "precision", "fan", "loudness")
        }
        return load(options.pipeline, **chosen, denoise=options.denoiser or options.denoise)

    failed = []
    for source, folder in folders.items():
        try:
            _separate(source, folder, options, pipeline, may_skip=folder != options.out and not options.force)
        except (InputError, OutputError) as error:
            log.error("%s", error)
            failed.append(source)
    if failed and len(folders) > 1:
        log.error("%d of %d inputs failed: %s", len(failed), len(folders), ", ".join(map(str, failed)))
    if failed:
        sys.exit(1)


def _separate(source: Path, folder: Path, options: Namespace, pipeline: Callable[[], Pipeline], may_skip: bool) -> None:
    selection = Selection(options.start, options.end, options.audio_stream, options.channel)
    has_picture = check_recording(source, selection)
    if options.video and not has_picture:
        raise InputError(f"{source}: has no picture, so no videos can be made of it")
    certain = ["face1.wav" if has_picture else "voice1.wav"] + ["index.html"] * options.page
    check_folder(folder, certain + [RTTM_FILE] * (not options.turns), source)
    request = _request(source, options, pipeline())
    if may_skip and (read_description(folder) or {}).get("request") == request and is_complete(folder):
        return log.info("%s is done already, in %s", source, folder)
    with progress_bars() as progress:
        result = pipeline().separate(source, **vars(selection), enrol=dict(options.enrol), progress=progress)
        result = result.corrected(options.turns) if options.turns else result
        wanted = {"full_band": options.full_band, "video": options.video, "page": options.page}
        result.save(folder, **wanted, request=request, progress=progress)
    _summarise(result, source, folder)
    if options.page:
        log.info("Look and listen: %s", folder / "index.html")


def _request(source: Path, options: Namespace, pipeline: Pipeline) -> str:
    """A digest of everything that decides the result."""
    settings = ("start", "end", "audio_stream", "channel", "full_band", "video", "page")
    files = [("", source), *options.enrol, *([("", options.turns)] if options.turns else [])]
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
