"""Choosing the device that networks run on."""

import logging
import warnings

import torch

from lipsplit.errors import ConfigError, first_line

log = logging.getLogger(__name__)


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, or for "auto" CUDA if the installed torch can run on the GPU, and else the CPU."""
    if name != "auto":
        if fault := device_fault(name):
            raise ConfigError(f"the device {name} cannot be used ({fault})")
        return torch.device(name)
    # The count comes from NVML, which also sees GPUs whose driver or architecture is too old for this torch.
    if not torch.cuda.device_count():
        return torch.device("cpu")
    if fault := device_fault("cuda"):
        log.warning(
            "using the CPU, since torch %s cannot run on this GPU (%s). Update the driver, or install a build of "
            "torch for an older CUDA, such as cu126",
            *(torch.__version__, fault),
        )
        return torch.device("cpu")
    return torch.device("cuda")


def device_fault(name: str | torch.device) -> str | None:
    """Why a kernel does not run on the device, or None if it does."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns at length of what the error then says.
            (torch.ones(1, device=name) + 1).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        return first_line(error)[:120]
    return None
