"""`lipsplit separate`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from lipsplit.cli.console import log, progress_bars
from lipsplit.cli.inputs import plan_outputs
from lipsplit.errors import InputError, OutputError
from lipsplit.files import check_writable
from lipsplit.media.recording import check_recording

if TYPE_CHECKING:
    from lipsplit.pipeline.result import Result


def run(options: Namespace) -> None:
    """A recording that fails does not stop the others."""
    folders, pipeline, failed = plan_outputs(options.inputs, options.out), None, []
    for source, folder in folders.items():
        try:
            # What can be refused at a glance is, before torch is imported.
            check_recording(source)
            check_writable(folder)
            from lipsplit.pipeline.folder import check_folder
            from lipsplit.pipeline.loading import load

            check_folder(folder, ["face1.wav"], source)
            pipeline = pipeline or load(
                options.pipeline, separator=options.separator, matcher=options.matcher, device=options.device
            )
            with progress_bars() as progress:
                result = pipeline.separate(source, progress=progress)
            result.save(folder)
            _summarise(result, source, folder)
        except (InputError, OutputError) as error:
            log.error("%s", error)
            failed.append(source)
    if failed and len(folders) > 1:
        log.error("%d of %d inputs failed: %s", len(failed), len(folders), ", ".join(map(str, failed)))
    if failed:
        sys.exit(1)


def _summarise(result: "Result", source: Path, folder: Path) -> None:
    if result.voices:
        cause = "has no picture" if result.recording.picture is None else "shows no face"
        log.info("%s %s, so its voices are unassigned", source, cause)
    for voice in result.voices:
        log.info("%s", folder / voice.file)
    for face in result.faces:
        talks = f"talks for {face.talk_seconds:.1f} s, confidence {face.confidence:.2f}"
        log.info("%s  %s", folder / face.file, "never talks" if face.silent else talks)
    if result.other:
        log.info("%s  %.1f s of speech from no visible face", folder / result.other.file, result.other.talk_seconds)
