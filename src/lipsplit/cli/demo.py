"""`lipsplit demo`."""

import shlex
from pathlib import Path

from lipsplit.cli.console import log
from lipsplit.demo.video import is_demo_video, write_demo_video
from lipsplit.errors import OutputError
from lipsplit.files import check_writable

VIDEO_FILE = "synthetic.mp4"


def prepare(out: Path) -> list[str]:
    """Makes the video, and gives the arguments that separate it."""
    video = out.absolute() / VIDEO_FILE if str(out).startswith("-") else out / VIDEO_FILE
    check_writable(out)
    if video.exists() and not is_demo_video(video):
        raise OutputError(f"{video}: is in the way, and is not the demo's; move it, or choose another folder")
    write_demo_video(video)
    arguments = ["separate", str(video), "--out", str(video.parent)]
    log.info("Made %s, a synthetic video: two drawn faces with computed voices. Now running", video)
    log.info("  lipsplit %s", shlex.join(arguments))
    return arguments
