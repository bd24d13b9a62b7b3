"""The `lipsplit` command. Heavy imports wait until the arguments are known, so that `--help` is instant."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from lipsplit.cli import correct
from lipsplit.cli.jobs import JOBS, run_job
from lipsplit.cli.options import add_allow_import, add_separate_options
from lipsplit.errors import OutputError
from lipsplit.files import check_writable


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments and arguments[0] in JOBS:
        return run_job(arguments[0], arguments[1:])
    options = _parser().parse_args(arguments)

    from lipsplit.cli.console import plain_messages

    with plain_messages():
        match options.command:
            case "correct":
                correct.run(options)
            case "demo":
                _demo(options.out)
            case "export":
                import_module("lipsplit.cli.export").run(options.weights, options.out, options.allow_import)
            case "separate":
                import_module("lipsplit.cli.separate").run(options)


def script(job: str) -> None:
    """What `train.py` and its siblings call."""
    run_job(job, sys.argv[1:])


def _demo(out: Path) -> None:
    from lipsplit.cli.console import log
    from lipsplit.demo.video import is_demo_video, write_demo_video

    video = (out.absolute() if str(out).startswith("-") else out) / "synthetic.mp4"
    check_writable(out)
    if video.exists() and not is_demo_video(video):
        raise OutputError(f"{video}: is in the way, and is not the demo's; move it, or choose another folder")
    write_demo_video(video)
    arguments = ["separate", str(video), "--out", str(video.parent)]
    log.info("Made %s, a synthetic video: two drawn faces with computed voices. Now running", video)
    log.info("  lipsplit %s", shlex.join(arguments))
    main(arguments)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lipsplit", description="One voice for each face in a video.")
    parser.add_argument("--version", action="version", version=version("lipsplit"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    separate = commands.add_parser("separate", help="write each visible person's voice to a file of its own")
    add_separate_options(separate)

    explanation = "apply edits, names or subtitles to a result, without separating again"
    correct.add_correct_options(commands.add_parser("correct", help=explanation))

    demo = commands.add_parser("demo", help="make a synthetic two-person video and separate it")
    demo.add_argument("--out", type=Path, default=Path("lipsplit_demo"), metavar="DIR", help="default: %(default)s")

    export = commands.add_parser("export", help="write a separator as ONNX")
    export.add_argument("weights", metavar="RUN", help="a run folder, a weights folder or a hub id")
    export.add_argument("--out", type=Path, default=Path("separator.onnx"), metavar="FILE", help="default: %(default)s")
    add_allow_import(export.add_argument)

    for name, job in JOBS.items():
        commands.add_parser(name, help=job.summary)
    return parser
