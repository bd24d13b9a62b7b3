"""`lipsplit correct`, and the options that it shares with `lipsplit separate`. Heavy imports wait until they run."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from lipsplit.errors import ConfigError, needing_extra

if TYPE_CHECKING:
    from lipsplit.progress import Progress
    from lipsplit.results.result import Result
    from lipsplit.results.transcription import Transcriber


def add_correct_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a folder that `lipsplit separate` wrote")
    add(
        "turns",
        nargs="?",
        type=lambda text: Path(text).expanduser(),
        metavar="FILE",
        help="the edits that the page saved, RTTM or Audacity's labels (default: the folder's turns file, if edited)",
    )
    add_naming_options(parser)
    add("--device", default="auto", help="for Whisper, such as cpu or cuda (default: CUDA if there is a GPU)")


def add_naming_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("names and subtitles").add_argument
    add("--name", type=_name, action="append", default=[], metavar="face1=NAME", help="names a person and their files")
    add("--transcribe", action="store_true", help="write subtitles and a transcript with Whisper, which is downloaded")
    add("--whisper", metavar="MODEL", help="a hub id or a folder (default: openai/whisper-small); implies --transcribe")
    add("--language", metavar="CODE", help="such as en or zh (default: detected); implies --transcribe")


def run(options: argparse.Namespace) -> None:
    from lipsplit.cli.console import log, progress_bars
    from lipsplit.results.saved import correct

    names, transcriber = _names(options), load_transcriber(options)
    with progress_bars() as progress:
        tracks = correct(options.folder, options.turns, names=names, transcriber=transcriber, progress=progress)
    for track in tracks:
        log.info("%s  %s", options.folder / track.file, track.summary)


def check_corrections(options: argparse.Namespace) -> None:
    """For `lipsplit separate`: refuses a wrong `--name`, `--turns` or `--sample-rate` before any work."""
    from lipsplit.results.full_band import check_sample_rate
    from lipsplit.results.names import LABEL
    from lipsplit.results.turn_files import read_turns

    check_sample_rate(options.sample_rate)
    for who in _names(options):
        if not LABEL.fullmatch(who):
            raise ConfigError(f"--name {who}=...: a track such as face1, voice1 or other comes first, as in face1=Anna")
    if options.turns and options.turns.suffix.lower() == ".json":
        raise ConfigError(f"{options.turns}: the page's edits need no new separation; use `lipsplit correct DIR FILE`")
    if options.turns:
        read_turns(options.turns)


def load_transcriber(options: argparse.Namespace) -> Transcriber | None:
    if not (options.transcribe or options.whisper or options.language):
        return None
    from lipsplit.results.transcription import Transcriber

    with needing_extra("--transcribe", "transcribe"):
        return Transcriber(options.whisper, options.language, options.device)


def finish(result: Result, options: argparse.Namespace, transcriber: Transcriber | None, progress: Progress) -> Result:
    """For `lipsplit separate`: the result with its names, corrections and words.

    How many faces there are is known only now, so a name for one that is missing does not cost the separation.
    """
    from dataclasses import replace

    from lipsplit.cli.console import log

    for who, name in _names(options).items():
        if result.project.diarization.find(who) is None:
            warning = f"there is no {who}, so no one is called {name}"
            log.warning("%s: %s", result.recording.name, warning)
            result = replace(result, warnings=[*result.warnings, warning])
        else:
            result = result.named({who: name})
    if options.turns:
        result = result.corrected(options.turns)
    return result if transcriber is None else result.transcribed(transcriber, progress=progress)


def _names(options: argparse.Namespace) -> dict[str, str]:
    names = {who.casefold(): name for who, name in options.name}
    if len(names) < len(options.name):
        raise ConfigError("--name gives one person two names")
    return names


def _name(text: str) -> tuple[str, str]:
    who, equals, name = text.partition("=")
    if not who.strip() or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not TRACK=NAME, such as face1=Anna")
    return who.strip(), name
