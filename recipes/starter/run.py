"""Trains the three models that ship in the package. Rerun it to carry on where it stopped."""

import logging
from dataclasses import dataclass
from pathlib import Path

from lipsplit.checkpoints import read_checkpoint, write_checkpoint
from lipsplit.cli.console import plain_messages
from lipsplit.cli.recipe import BaseRecipe, Overrides, read_recipe, recipe_parser

STAGES = ("separator", "matcher", "voiceprint", "export", "scores")
# For each experiment, what its weights are called in the package.
SHIPPED = {"starter": "small_gridnet", "avclip_refined": "avclip_landmarks", "voiceprint": "voiceprint"}
STEPS = (*SHIPPED, "avclip_teacher", "avclip_distilled", "infer", "score")
NEEDED_SAMPLES = ("speech/dev", "noise/dev", "grid/test", "challenge")

log = logging.getLogger("lipsplit")


@dataclass(frozen=True)
class Recipe(BaseRecipe):
    """Has a method for each stage."""

    minutes: float

    def separator(self) -> None:
        corpora = {"data.root": self.data / "speakers", "data.noise": self.data / "noise"}
        self._train("starter", corpora | {"scheduler.budget_minutes": self.minutes, "trainer.devices": self.devices})

    def matcher(self) -> None:
        self._train("avclip_teacher", {"data.root": self.data / "grid"})
        self._train("avclip_distilled", {"data.root": self.data / "speakers", "teacher": self.runs / "avclip_teacher"})
        self._train("avclip_refined", {"data.root": self.data / "grid", "init_from": self.runs / "avclip_distilled"})

    def voiceprint(self) -> None:
        self._train("voiceprint", {"data.root": self.data / "speakers"})

    def export(self) -> None:
        """In half precision, which halves the package. A covariance would lose its small eigenvalues."""
        for experiment, name in SHIPPED.items():
            if not (self.runs / experiment).is_dir():
                log.info("%s has not been trained, so %s stays as it is", self.runs / experiment, name)
                continue
            best = read_checkpoint(self.runs / experiment)
            tensors = {key: value if "whitening" in key else value.half() for key, value in best.tensors.items()}
            write_checkpoint(self._exported / name, best.model, tensors)
            log.info("Wrote %s; to ship it, copy it into src/lipsplit/weights", self._exported / name)

    def scores(self) -> None:
        """The exported separator and matcher against the package's, clip by clip, on the challenge's dev remix."""
        new, present = self.runs / "starter_scores/new", self.runs / "starter_scores/present"
        remix: Overrides = {"data": "challenge_dev", "data.root": self.challenge, "data.scenes": "[remix]"}
        matcher = self._exported / SHIPPED["avclip_refined"]
        models = {"separator": self._exported / SHIPPED["starter"]} | ({"matcher": matcher} if matcher.is_dir() else {})
        self.command("infer", remix | models | {"out": new}, "infer")
        # The package's separator would take longer than all the rest of the small mode.
        stand_in = {"separator": models["separator"]} if self.samples else {}
        self.command("infer", remix | stand_in | {"out": present}, "infer")
        self.command("score", remix | {"out": new, "compare": present, "metrics": "[si_sdr]"}, "score")

    @property
    def _exported(self) -> Path:
        return self.runs / "starter_weights"

    def _train(self, experiment: str, settings: Overrides) -> None:
        places = {"data.cache": self.runs / "cache", "out": self.runs / experiment}
        self.command("train", {"experiment": experiment, **settings, **places}, experiment)


def small_overrides(samples: Path, _: Path) -> dict[str, Overrides]:
    """These train on what is set aside for testing, as it is small. Their weights are not for shipping."""
    quick: Overrides = {"data.workers": 0, "data.batch_size": 4, "trainer.max_steps": 4}
    speech = {"data.root": samples / "speech/dev"}
    faces = {"data.root": samples / "grid", "data.subsets": "[test]", "data.validation_passes": 4}
    tiny = {"init_from": "null", "model": "tfgridnet_tiny", "data.segment_seconds": 1, "data.validation_items": 8}
    return {
        "starter": quick | speech | tiny | {"data.noise": samples / "noise/dev"},
        "avclip_teacher": quick | faces | {"model.audio.pretrained": "openai/whisper-tiny", "model.audio.layers": 1},
        "avclip_distilled": quick | speech | {"data.validation_passes": 2},
        "avclip_refined": quick | faces,
        "voiceprint": quick | speech | {"data.validation_passes": 5},
        "infer": {"data.tracks": "[1]"},
        "score": {"data.tracks": "[1]", "workers": 1, "worst_clips": 0},
    }


def main() -> None:
    parser = recipe_parser(__doc__, STAGES, STEPS)
    parser.add_argument("--minutes", type=float, default=60, help="of training the separator; default: %(default)s")
    options = parser.parse_args()
    with plain_messages():
        base = read_recipe(options, "starter", STAGES, STEPS, NEEDED_SAMPLES, small_overrides)
        recipe = Recipe(**vars(base), minutes=options.minutes)
        for stage in recipe.stages:
            getattr(recipe, stage)()


if __name__ == "__main__":
    main()
