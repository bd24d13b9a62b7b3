"""Reproduces DAVE, from raw data to a submission and the paper's Tables 1 and 2. Rerun it to carry on."""

import json
import logging
from dataclasses import dataclass

import small
from omegaconf import OmegaConf
from tables import write_table1, write_table2

from lipsplit.cli.console import plain_messages, progress_bars
from lipsplit.cli.recipe import BaseRecipe, Overrides, read_recipe, recipe_parser
from lipsplit.data.corpora.challenge import challenge
from lipsplit.data.datasets.source_split import split_remix
from lipsplit.data.stored_corpus import StoredCorpus
from lipsplit.dave_corpus.job import SETTINGS_FILE
from lipsplit.files import read_text

STAGES = ("corpus", "separator", "votes", "router", "submission", "table1", "table2")
SEPARATORS = {
    "dave_baseline": "Baseline (PIT SI-SDR)",
    "dave_cer": "+ CER loss",
    "dave_speaker": "+ Speaker fidelity",
    "dave_perceptual": "+ Perceptual losses",
}
FINAL = "dave_perceptual"
# `pipeline` is for overrides that fitting the votes' scales and inference must share.
STEPS = (
    "prepare",
    *SEPARATORS,
    "dave_syncnet",
    "dave_scales",
    "dave_router",
    "dave_probe",
    "pipeline",
    "infer",
    "score",
)
NO_ENHANCEMENT: Overrides = {f"pipeline.enhance.{part}": "null" for part in ("router", "denoiser", "gain")}

log = logging.getLogger("lipsplit")


@dataclass(frozen=True)
class Recipe(BaseRecipe):
    """Has a method for each stage."""

    tuned_syncnet: bool

    def corpus(self) -> None:
        places = {"corpus.root": self.data, "corpus.remix.root": self.challenge, "out": self.data / "dave"}
        self.command("prepare", {"corpus": "dave", "devices": self.devices, **places}, "prepare")

    def separator(self) -> None:
        start: Overrides = {}
        for experiment in SEPARATORS:
            self._train(experiment, {"data.root": self.data / "dave", "trainer.devices": self.devices, **start})
            start = {"init_from": self.runs / experiment}

    def votes(self) -> None:
        dev = {"data.root": self.challenge, "data.validation_share": self._held_share()}
        if self.tuned_syncnet:
            places = {"data.separator": self.runs / FINAL, "data.cache": self.runs / "cache"}
            self._train("dave_syncnet", {**dev, **places, "trainer.devices": self.devices})
        self._train("dave_scales", dev | self._pipeline(FINAL))

    def router(self) -> None:
        self._train("dave_router", {"data.root": self.challenge})

    def submission(self) -> None:
        estimates = self._estimates("test", "dave")
        self.command("infer", {"pipeline": "dave", **self._pipeline(FINAL), **estimates}, "infer")
        self.command("pack", estimates)

    def table1(self) -> None:
        additive, whole = self.runs / "dave_probe_additive", self.runs / "dave_probe"
        settings = {"data.root": self.data / "dave", "trainer.devices": self.devices}
        self._train("dave_probe", {**settings, "data.additive": True, "data.subsets": "[synthetic]", "out": additive})
        self._train("dave_probe", settings)
        published = OmegaConf.load(whole / "config.yaml").init_from
        rows = {
            "Additive-only": (published, True),
            "Additive fine-tuned": (additive, True),
            "DAVE-Corpus": (published, False),
            "DAVE-Corpus fine-tuned": (whole, False),
        }
        with progress_bars() as progress:
            corpus = StoredCorpus.open(self.data / "dave")
            write_table1(path := self.runs / "dave/table1.md", corpus, rows, self._preface(), progress)
        log.info("Table 1 is in %s", path)

    def table2(self) -> None:
        rows = {title: (run, self._pipeline(run) | NO_ENHANCEMENT) for run, title in SEPARATORS.items()}
        rows["+ Certified enhancement"] = "dave", self._pipeline(FINAL)
        for place, (name, pipeline) in enumerate(rows.values()):
            self.command("infer", {"pipeline": "dave", **pipeline, **self._estimates("dev", name)}, "infer")
            trained_on = ",".join(["cer", "spk_sim", "stoi,pesq,utmos"][:place])
            self.command("score", {**self._estimates("dev", name), "trained_on": f"[{trained_on}]"}, "score")
        with progress_bars() as progress:
            held_out = split_remix(self.challenge, None, self._held_share(), True, progress).validation
        scored = {title: self.runs / "dave" / name / "dev" for title, (name, _) in rows.items()}
        write_table2(
            path := self.runs / "dave/table2.md", scored, {clip.recording for clip in held_out}, self._preface()
        )
        log.info("Table 2 is in %s", path)

    def _preface(self) -> str:
        return small.WARNING if self.samples else "Made by recipes/dave/run.py; its README says what is ours."

    def _held_share(self) -> float:
        """The votes hold out the dev sources that the corpus does."""
        return json.loads(read_text(self.data / "dave" / SETTINGS_FILE))["settings"]["corpus.remix.validation_share"]

    def _train(self, experiment: str, settings: Overrides) -> None:
        self.command("train", {"experiment": experiment, "out": self.runs / experiment, **settings}, experiment)

    def _pipeline(self, separator: str) -> Overrides:
        runs = {"separator": separator, "scales": "dave_scales", "enhance.router": "dave_router"}
        if self.tuned_syncnet:
            runs["votes.syncnet.weights"] = "dave_syncnet"
        return {f"pipeline.{key}": self.runs / run for key, run in runs.items()} | self.extra["pipeline"]

    def _estimates(self, split: str, system: str) -> Overrides:
        return {"data": f"challenge_{split}", "data.root": self.challenge, "out": self.runs / "dave" / system / split}


def main() -> None:
    parser = recipe_parser(__doc__, STAGES, STEPS)
    parser.add_argument("--tune-syncnet", action="store_true", help="fine-tune SyncNet, rather than use it as released")
    options = parser.parse_args()
    with plain_messages():
        settings = vars(read_recipe(options, "dave", STAGES, STEPS, small.NEEDED, small.overrides))
        if samples := settings["samples"]:
            settings["challenge"] = small.make_stand_ins(samples, settings["data"])
        recipe = Recipe(**settings, tuned_syncnet=options.tune_syncnet or bool(samples))
        if "submission" in recipe.stages:
            challenge(recipe.challenge, "test")  # Missed now, and not after days of training.
        for stage in recipe.stages:
            getattr(recipe, stage)()
        if samples:
            log.warning(small.WARNING)


if __name__ == "__main__":
    main()
