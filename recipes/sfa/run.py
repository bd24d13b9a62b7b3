"""Reproduces SFA, from raw data to a submission and the paper's tables. Rerun it to carry on where it stopped."""

import argparse
import logging
import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import small
from libri2mix import PUBLISHED, make_libri2mix
from omegaconf import OmegaConf
from tables import write_tables

from lipsplit.cli.console import plain_messages, progress_bars
from lipsplit.cli.jobs import run_job
from lipsplit.data.challenge import list_clips
from lipsplit.data.face_corpora import EXAMPLES, list_videos
from lipsplit.data.remix import read_remix
from lipsplit.errors import InputError
from lipsplit.files import CONFIGS

STAGES = ("libri2mix", "separator", "matcher", "fine_tune", "submission", "tables")
SYSTEMS = {"Separation-then-association": "separator_remix", "+ Dynamic mixing": "separator_remix_dynamic"}
STEPS = ("separator_libri2mix", "avclip_lrs3", *SYSTEMS.values(), "avclip_remix", "infer", "score")
SEPARATOR_BATCH = 2

log = logging.getLogger("lipsplit")


@dataclass(frozen=True)
class Recipe:
    """Has a method for each stage. `extra` holds overrides for each step, and `samples` means the small mode."""

    data: Path
    runs: Path
    challenge: Path
    faces: str
    devices: int
    extra: dict[str, dict[str, object]]
    samples: Path | None

    def libri2mix(self) -> None:
        origin = small.miniature_origin(self.samples, self.runs / "origin") if self.samples else PUBLISHED
        with progress_bars() as progress:
            make_libri2mix(self.data, origin, progress)

    def separator(self) -> None:
        self._train("separator_libri2mix", {"data.root": self.data / "libri2mix"})

    def matcher(self) -> None:
        self._train("avclip_lrs3", {"data": self.faces, "data.root": self.data / self.faces})

    def fine_tune(self) -> None:
        for separator in SYSTEMS.values():
            self._train(separator, {"data.root": self.challenge, "init_from": self.runs / "separator_libri2mix"})
        start = {"init_from": self.runs / "avclip_lrs3", "data.separator": self.runs / "separator_remix"}
        self._train("avclip_remix", {"data.root": self.challenge, **start})

    def submission(self) -> None:
        for separator in SYSTEMS.values():
            self._infer(separator, "test")
            self._command("pack", self._estimates(separator, "test"))

    def tables(self) -> None:
        # The small mode's metrics all need references, which the test set lacks.
        scored: dict[str, dict[str, Path]] = {split: {} for split in (["dev"] if self.samples else ["dev", "test"])}
        for split, folders in scored.items():
            for system, separator in SYSTEMS.items():
                self._infer(separator, split)
                self._command("score", self._estimates(separator, split), "score")
                folders[system] = self._out(separator, split)
        preface = "The small mode made these, from tiny networks and a few samples. They say nothing of SFA."
        if not self.samples:
            preface = f"AV-CLIP was trained on {self.faces}. Each folder's scores.json names the scoring models."
        write_tables(self.runs / "sfa/tables.md", scored, self._held_out(), preface)
        log.info("The tables are in %s", self.runs / "sfa/tables.md")

    def check(self, stages: list[str]) -> None:
        """What cannot be fetched is asked for now, and not after days of training."""
        for stage, split in ("fine_tune", "dev"), ("submission", "test"):
            try:
                if stage in stages:
                    list_clips(self.challenge, split)
            except InputError as error:
                raise InputError(
                    f"{error} (here, --data names the folder above it). --small needs no corpus"
                ) from error
        if "matcher" in stages and "data.root" not in self.extra["avclip_lrs3"]:
            corpus = OmegaConf.load(CONFIGS / "data" / f"{self.faces}.yaml")
            hint = f"Put it there, or choose another corpus with --faces. For train.py: {corpus.how_to_get}"
            list_videos(self.faces, self.data / self.faces, corpus.subsets, hint)

    def _held_out(self) -> set[str]:
        """The remixes that no fine-tuning has heard any source of."""
        if missing := [run for run in STEPS[2:5] if not (self.runs / run / "config.yaml").is_file()]:
            raise InputError(f"{self.runs / missing[0]}: has no config.yaml to say what it held out")
        runs = [OmegaConf.load(self.runs / run / "config.yaml").data for run in STEPS[2:5]]
        splits = {(tuple(data.tracks or ()), data.validation_share, data.skip_bad) for data in runs}
        with progress_bars() as progress:
            remixes = [read_remix(self.challenge, list(tracks) or None, *rest, progress) for tracks, *rest in splits]
        return set.intersection(*({mixture.name for mixture in remix.split.validation} for remix in remixes))

    def _train(self, experiment: str, settings: dict[str, object]) -> None:
        devices = min(self.devices, SEPARATOR_BATCH) if experiment.startswith("separator") else self.devices
        places = {"data.cache": self.runs / "cache", "out": self.runs / experiment}
        self._command("train", {"experiment": experiment, **settings, **places, "trainer.devices": devices}, experiment)

    def _infer(self, separator: str, split: str) -> None:
        models = {"pipeline": "sfa", "separator": self.runs / separator, "matcher": self.runs / "avclip_remix"}
        self._command("infer", models | self._estimates(separator, split), "infer")

    def _estimates(self, separator: str, split: str) -> dict[str, object]:
        return {"data": f"challenge_{split}", "data.root": self.challenge, "out": self._out(separator, split)}

    def _out(self, separator: str, split: str) -> Path:
        return self.runs / "sfa" / separator / split

    def _command(self, job: str, settings: dict[str, object], step: str = "") -> None:
        arguments = [f"{key}={_typed(value)}" for key, value in (settings | self.extra.get(step, {})).items()]
        log.info("\n$ lipsplit %s %s", job, shlex.join(arguments))
        if self.samples and self.devices == 1:
            run_job(job, arguments)  # Starting Python anew would take longer than the work.
        elif status := subprocess.run([sys.executable, "-m", "lipsplit", job, *arguments]).returncode:
            sys.exit(status)


def _typed(value: object) -> str:
    """Hydra would read a path's commas, brackets or digits as its own syntax."""
    if isinstance(value, Path) and not re.fullmatch(r"[A-Za-z_/][\w/.-]*", str(value), re.ASCII):
        return "'" + str(value).replace("'", "\\'") + "'"
    return str(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(STAGES)}; default: all")
    parser.add_argument("--data", type=Path, metavar="DIR", help="holds the corpora; default: $LIPSPLIT_DATA, or data")
    parser.add_argument("--runs", type=Path, metavar="DIR", help="default: runs, or runs/sfa_small in the small mode")
    parser.add_argument("--faces", choices=EXAMPLES, default="lrs3", help="AV-CLIP's corpus; default: %(default)s")
    parser.add_argument("--devices", type=int, default=1, metavar="N", help="GPUs; the separator uses two at most")
    parser.add_argument("--small", type=Path, metavar="SAMPLES", help="try every stage on a folder of samples")
    steps = f"an override for one of {', '.join(STEPS)}; may be repeated"
    parser.add_argument("--set", nargs=2, action="append", default=[], metavar=("STEP", "KEY=VALUE"), help=steps)
    options = parser.parse_args()
    for names, known in (options.stages, STAGES), ([step for step, _ in options.set], STEPS):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    if options.small and options.data:
        parser.error("the small mode makes its own corpora, and takes no --data")

    with plain_messages():
        samples = options.small and small.sample_data(options.small)
        runs = options.runs or Path("runs/sfa_small" if samples else "runs")
        data = runs / "data" if samples else options.data or Path(os.environ.get("LIPSPLIT_DATA", "data"))
        extra = {step: {} for step in STEPS} | (small.overrides(samples) if samples else {})
        for step, override in options.set:
            key, _, value = override.partition("=")
            extra[step] = extra[step] | {key: value}
        recipe = Recipe(data, runs, (samples or data) / "challenge", options.faces, options.devices, extra, samples)
        stages = [stage for stage in STAGES if stage in (options.stages or STAGES)]
        recipe.check(stages)
        for stage in stages:
            getattr(recipe, stage)()


if __name__ == "__main__":
    main()
