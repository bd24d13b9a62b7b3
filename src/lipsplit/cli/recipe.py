"""What the scripts in recipes/ share: their options, and running one command after another."""

import argparse
import logging
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lipsplit.cli.jobs import run_job
from lipsplit.errors import InputError

Overrides = dict[str, object]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BaseRecipe:
    """`extra` holds further overrides for each step, and `samples` means the small mode."""

    stages: list[str]
    data: Path
    runs: Path
    challenge: Path
    devices: int
    extra: Mapping[str, Overrides]
    samples: Path | None

    def command(self, job: str, settings: Overrides, step: str = "") -> None:
        arguments = [f"{key}={value}" for key, value in (settings | self.extra.get(step, {})).items()]
        log.info("\n$ lipsplit %s %s", job, shlex.join(arguments))
        if self.samples and self.devices == 1:
            run_job(job, arguments)  # Starting Python anew would take longer than the work.
        elif status := subprocess.run([sys.executable, "-m", "lipsplit", job, *arguments]).returncode:
            sys.exit(status)


def recipe_parser(description: str | None, stages: Sequence[str], steps: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(stages)}; default: all")
    parser.add_argument("--data", type=Path, metavar="DIR", help="holds the corpora; default: $LIPSPLIT_DATA, or data")
    parser.add_argument("--runs", type=Path, metavar="DIR", help="default: runs, or a folder in it for the small mode")
    parser.add_argument("--devices", type=int, default=1, metavar="N", help="GPUs to train on")
    parser.add_argument("--small", type=Path, metavar="SAMPLES", help="try every stage on a folder of samples")
    override = f"an override for one of {', '.join(steps)}; may be repeated"
    parser.add_argument("--set", nargs=2, action="append", default=[], metavar=("STEP", "KEY=VALUE"), help=override)
    return parser


def read_recipe(
    options: argparse.Namespace,
    name: str,
    stages: Sequence[str],
    steps: Sequence[str],
    needed_samples: Sequence[str],
    small_overrides: Callable[[Path, Path], Mapping[str, Overrides]],
) -> BaseRecipe:
    """`small_overrides` is given the samples' folder and that of the runs."""
    for given, known in (options.stages, stages), ([step for step, _ in options.set], steps):
        if unknown := [word for word in given if word not in known]:
            raise InputError(f"{unknown[0]} is not one of {', '.join(known)}")
    samples = options.small
    if samples:
        if options.data:
            raise InputError("the small mode makes its own corpora, and takes no --data")
        samples = samples / "data" if (samples / "data").is_dir() else samples
        if missing := [folder for folder in needed_samples if not (samples / folder).is_dir()]:
            raise InputError(
                f"{samples / missing[0]}: is missing; recipes/{name}/README.md says what the small mode needs"
            )
    runs = options.runs or Path(f"runs/{name}_small" if samples else "runs")
    data = runs / "data" if samples else options.data or Path(os.environ.get("LIPSPLIT_DATA", "data"))
    extra: dict[str, Overrides] = {step: {} for step in steps} | dict(small_overrides(samples, runs) if samples else {})
    for step, override in options.set:
        key, _, value = override.partition("=")
        if key.endswith(("trainer.max_time", "trainer.fast_dev_run")):
            raise InputError(f"{key} would start the next stage from an unfinished run; interrupt the recipe instead")
        extra[step] = extra[step] | {key: value}
    chosen = [stage for stage in stages if stage in (options.stages or stages)]
    return BaseRecipe(chosen, data, runs, (samples or data) / "challenge", options.devices, extra, samples)
