"""Reproduces SFA, from raw data to a submission and the paper's tables. Rerun it to carry on where it stopped."""

import logging
from dataclasses import dataclass
from pathlib import Path

import small
from libri2mix import PUBLISHED, make_libri2mix
from omegaconf import OmegaConf
from tables import write_tables

from lipsplit.cli.console import plain_messages, progress_bars
from lipsplit.cli.recipe import BaseRecipe, read_recipe, recipe_parser
from lipsplit.data.corpora import read_corpus
from lipsplit.data.corpora.challenge import challenge
from lipsplit.data.datasets.source_split import split_remix
from lipsplit.errors import InputError
from lipsplit.files import CONFIGS

STAGES = ("libri2mix", "separator", "matcher", "fine_tune", "submission", "tables")
SYSTEMS = {"Separation-then-association": "separator_remix", "+ Dynamic mixing": "separator_remix_dynamic"}
STEPS = ("separator_libri2mix", "avclip_lrs3", *SYSTEMS.values(), "avclip_remix", "infer", "score")
FACE_CORPORA = ("lrs3", "lrs2", "voxceleb2", "grid")
SEPARATOR_BATCH = 2

log = logging.getLogger("lipsplit")


@dataclass(frozen=True)
class Recipe(BaseRecipe):
    """Has a method for each stage."""

    faces: str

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
            self.command("pack", self._estimates(separator, "test"))

    def tables(self) -> None:
        # The small mode's metrics all need references, which the test set lacks.
        scored: dict[str, dict[str, Path]] = {split: {} for split in (["dev"] if self.samples else ["dev", "test"])}
        for split, folders in scored.items():
            for system, separator in SYSTEMS.items():
                self._infer(separator, split)
                self.command("score", self._estimates(separator, split), "score")
                folders[system] = self._out(separator, split)
        preface = "The small mode made these, from tiny networks and a few samples. They say nothing of SFA."
        if not self.samples:
            preface = f"AV-CLIP was trained on {self.faces}. Each folder's scores.json names the scoring models."
        write_tables(self.runs / "sfa/tables.md", scored, self._held_out(), preface)
        log.info("The tables are in %s", self.runs / "sfa/tables.md")

    def check(self) -> None:
        """What cannot be fetched is asked for now, and not after days of training."""
        for stage, split in ("fine_tune", "dev"), ("submission", "test"):
            try:
                if stage in self.stages:
                    challenge(self.challenge, split)
            except InputError as error:
                raise InputError(
                    f"{error} (here, --data names the folder above it). --small needs no corpus"
                ) from error
        if "matcher" in self.stages and "data.root" not in self.extra["avclip_lrs3"]:
            try:
                read_corpus(OmegaConf.load(CONFIGS / "data" / f"{self.faces}.yaml"), root=self.data / self.faces)
            except InputError as error:
                raise InputError(f"{error} Here, put it in {self.data}, or choose another with --faces") from error

    def _held_out(self) -> set[str]:
        """The remixes that no fine-tuning has heard any source of."""
        if missing := [run for run in STEPS[2:5] if not (self.runs / run / "config.yaml").is_file()]:
            raise InputError(f"{self.runs / missing[0]}: has no config.yaml to say what it held out")
        runs = [OmegaConf.load(self.runs / run / "config.yaml").data for run in STEPS[2:5]]
        splits = {(tuple(data.tracks or ()), data.validation_share, data.skip_bad) for data in runs}
        with progress_bars() as progress:
            remixes = [split_remix(self.challenge, list(tracks) or None, *rest, progress) for tracks, *rest in splits]
        return set.intersection(*({mixture.recording for mixture in remix.validation} for remix in remixes))

    def _train(self, experiment: str, settings: dict[str, object]) -> None:
        devices = min(self.devices, SEPARATOR_BATCH) if experiment.startswith("separator") else self.devices
        places = {"data.cache": self.runs / "cache", "out": self.runs / experiment}
        self.command("train", {"experiment": experiment, **settings, **places, "trainer.devices": devices}, experiment)

    def _infer(self, separator: str, split: str) -> None:
        models = {"pipeline": "sfa", "separator": self.runs / separator, "matcher": self.runs / "avclip_remix"}
        self.command("infer", models | self._estimates(separator, split), "infer")

    def _estimates(self, separator: str, split: str) -> dict[str, object]:
        return {"data": f"challenge_{split}", "data.root": self.challenge, "out": self._out(separator, split)}

    def _out(self, separator: str, split: str) -> Path:
        return self.runs / "sfa" / separator / split


def main() -> None:
    parser = recipe_parser(__doc__, STAGES, STEPS)
    parser.add_argument("--faces", choices=FACE_CORPORA, default="lrs3", help="AV-CLIP's corpus; default: %(default)s")
    options = parser.parse_args()
    with plain_messages():
        base = read_recipe(options, "sfa", STAGES, STEPS, small.NEEDED, small.overrides)
        recipe = Recipe(**vars(base), faces=options.faces)
        recipe.check()
        for stage in recipe.stages:
            getattr(recipe, stage)()


if __name__ == "__main__":
    main()
