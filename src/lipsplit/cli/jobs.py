"""The commands that take Hydra overrides. Each is a config, and a module with `run(config, progress)`."""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple

from lipsplit.errors import LipsplitError, first_line, needing_extra


class Job(NamedTuple):
    module: str
    extra: str | None
    summary: str


JOBS = {
    "train": Job("lipsplit.training.job", "train", "train a model; try experiment=avclip_landmarks"),
    "prepare": Job("lipsplit.dave_corpus.job", "train", "build a training corpus; try corpus=dave"),
    "infer": Job("lipsplit.challenge.infer", None, "write a submission for the challenge's dev or test set"),
    "score": Job("lipsplit.scoring.job", "score", "score a submission as the organisers do"),
    "pack": Job("lipsplit.challenge.pack", None, "check a submission and zip it"),
}


def run_job(name: str, arguments: Sequence[str]) -> None:
    """Runs a job under Hydra. What its `run` returns goes to Hydra's sweeper."""
    import hydra.utils
    from omegaconf.errors import OmegaConfBaseException

    from lipsplit.cli.console import plain_messages, progress_bars
    from lipsplit.cli.overrides import quote_overrides
    from lipsplit.files import CONFIGS

    job, command_line = JOBS[name], sys.argv

    # A config is the user's own files and arguments, so its `_target_` may name any code, as their script could.
    @hydra.main(str(CONFIGS), name, execution_whitelist=hydra.utils.UNSAFE_DISABLE_EXECUTION_CHECKS)
    def run(config: Any) -> Any:
        # Lightning starts further ranks by repeating the command line.
        sys.argv = command_line
        with plain_messages(), needing_extra(name, job.extra), progress_bars() as progress:
            try:
                return import_module(job.module).run(config, progress)
            except OmegaConfBaseException as error:
                raise LipsplitError(f"{error.full_key}: {first_line(error)}") from error

    sys.argv = [command_line[0], *quote_overrides(arguments)]
    try:
        run()
    finally:
        sys.argv = command_line
