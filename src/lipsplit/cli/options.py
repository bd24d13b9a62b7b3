"""The arguments of `lipsplit separate`."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path

from lipsplit.cli.correct import add_naming_options


def add_separate_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="videos, audio files or folders")
    add("--out", type=Path, metavar="DIR", help="several inputs get a subfolder each (default: separated/NAME)")
    add("--force", action="store_true", help="separate again the inputs whose subfolders are done")

    add = parser.add_argument_group("what to separate").add_argument
    add("--start", type=seconds, default=0.0, metavar="TIME", help="in seconds, or as 1:30")
    add("--end", type=seconds, metavar="TIME")
    add("--audio-stream", type=int, metavar="N", help="counting from 1 (default: all that add speech)")
    add("--channel", type=int, metavar="N", help="counting from 1 (default: all that have speech)")
    add("--enrol", type=enrolment, action="append", default=[], metavar="NAME=FILE", help="a sample of a voice")
    add("--turns", type=Path, metavar="FILE", help="give out the speech as corrected RTTM or Audacity labels say")

    add = parser.add_argument_group("what to write").add_argument
    add("--sample-rate", type=int, metavar="HZ", help="of the tracks (default: the source's)")
    add("--full-band", action="store_true", help="tracks with the source's channels, which add up to it with rest.wav")
    add("--video", action="store_true", help="a copy of the video for each person; implies --full-band")
    add(
        "--denoise", action="store_true", help="clean the voices with MossFormerGAN, which is downloaded; slow on a CPU"
    )
    add("--loudness", type=float, metavar="LUFS", help="bring each track to this BS.1770 loudness, such as -23")
    add("--no-page", dest="page", action="store_false", help="leave out index.html and its preview.mp4")

    add_naming_options(parser)

    add = parser.add_argument_group("models").add_argument
    add("--pipeline", default="default", metavar="NAME", help="default, accurate, fast, sfa, dave or a YAML file")
    add("--separator", metavar="WEIGHTS", help="a run folder, a weights folder or a hub id")
    add("--streams", nargs=2, type=Path, metavar="FILE", help="two outputs of another separator, to match to the faces")
    add("--matcher", metavar="WEIGHTS", help="the same, for the model that matches voices to lips")
    add("--denoiser", metavar="WEIGHTS", help="MossFormerGAN's checkpoint, in place of the hub's; implies --denoise")
    add("--fan", metavar="WEIGHTS", help="FAN's checkpoint, to place the landmarks in place of MediaPipe's mesh")
    add("--precision", choices=["fp32", "bf16", "auto"], help="of the separator (default: the pipeline's)")
    add("--device", default="auto", help="such as cpu, cuda or cuda:1 (default: CUDA if there is a GPU)")
    add_allow_import(add)


def add_allow_import(add: Callable[..., object]) -> None:
    explanation = "let weights name a network in this package, whose code is then run; may be repeated"
    add("--allow-import", action="append", default=[], metavar="PACKAGE", help=explanation)


def seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 90, 1:30 or 0:01:30.5")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def enrolment(text: str) -> tuple[str, Path]:
    name, _, file = text.partition("=")
    if not name.strip() or not file:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE")
    return name.strip(), Path(file).expanduser()
