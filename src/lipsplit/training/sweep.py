"""What makes each job of a Hydra sweep a run of its own."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from torch import distributed

LONGEST_NAME = 120
SWEEP_FLAGS = ("-m", "--multirun")


def is_sweep() -> bool:
    return HydraConfig.initialized() and HydraConfig.get().mode == RunMode.MULTIRUN


@contextmanager
def as_own_run(config: DictConfig) -> Iterator[None]:
    """Moves `out` to a folder named after this job's swept values, so that the same sweep resumes every run."""
    overrides = list(HydraConfig.get().overrides.task)
    config.out = str(Path(str(config.out), _folder_name(config, overrides)))
    # Lightning starts further ranks by repeating the command line, and they must run this job alone.
    options = [word for word in sys.argv if word not in SWEEP_FLAGS and (word.startswith("-") or "=" not in word)]
    command_line, environment = sys.argv, dict(os.environ)
    sys.argv = [*options, *overrides, f"out={config.out}", "hydra.mode=RUN"]
    try:
        yield
    finally:
        sys.argv = command_line
        if distributed.is_initialized():
            distributed.destroy_process_group()
        for name in os.environ.keys() - environment.keys():  # Lightning's note that the ranks are started already.
            del os.environ[name]


def _folder_name(config: DictConfig, overrides: list[str]) -> str:
    """Empty where nothing is swept, or where `out` already tells the jobs apart."""
    raw = OmegaConf.to_container(config)
    assert isinstance(raw, dict)
    out = str(raw["out"]).replace("${run_name}", f"${{run_name}}{raw['run_name']}")
    fixed = {_key(word) for word in sys.argv if "=" in word and not _is_swept(word)}
    swept = {_key(word): word.partition("=")[2] for word in overrides if _key(word) not in fixed}
    if "${hydra:" in out:
        return ""
    swept.pop("out", None)
    if "${run_name}" in out and "run_name" not in fixed:
        swept.pop("experiment", None)
    name = "+".join(f"{key}={value}" for key, value in swept.items() if f"${{{key}}}" not in out)
    safe = re.sub(r"[^\w.=+-]", "_", name)
    if safe == name and len(name.encode()) <= LONGEST_NAME:
        return name
    return f"{safe[-LONGEST_NAME // 2 :]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _is_swept(override: str) -> bool:
    try:
        return OverridesParser.create().parse_override(override).is_sweep_override()
    except HydraException:  # Text that the command line quotes for Hydra.
        return "," in override
