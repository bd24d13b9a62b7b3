"""A device that computes on the CPU but, as a GPU does, refuses to be mixed with it.

As a plugin, `pytest -p second_device` makes it the device of every pipeline, metric and one-process trainer.
It finds tensors that are left on the wrong device, and says nothing of CUDA's kernels, precision or speed.
"""

from functools import partial

import pytorch_lightning as pl
import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("away")
torch.away.get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float16]
torch.inference_mode = torch.no_grad  # Under it, a subclass cannot give views.
DEVICE = torch.device("away:0")
aten = torch.ops.aten
FACTORIES = (aten.empty, aten.empty_strided, aten.arange, aten.linspace, aten.eye, aten.randperm, aten.hann_window)
MAY_MIX = {aten.copy_, aten._has_compatible_shallow_copy_type}
GENERATOR_DEVICES = {}
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, *args, **kwargs or {})

    def tolist(self):
        return self.held.tolist()

    def __reduce_ex__(self, protocol):
        return self.held.__reduce_ex__(protocol)

    def __repr__(self):
        return f"Away({self.held})"


class Generator(torch.Generator):
    """In place of `torch.Generator`. Its numbers are the CPU's on either device."""

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        GENERATOR_DEVICES[generator._cdata] = torch.device(device).type
        return generator


torch.Generator = Generator


def run(operation, *args, **kwargs):
    packet = operation.overloadpacket
    checked = (args[0], args[2:]) if packet in INDEXING else (args, kwargs)
    strays = [x for x in tree_leaves(checked) if isinstance(x, torch.Tensor) and x.is_cpu and x.ndim]
    if strays and packet not in MAY_MIX and not kwargs.get("device"):
        raise RuntimeError(f"{operation} got a tensor of {tuple(strays[0].shape)} on the CPU, and others on {DEVICE}")
    if kwargs.get("generator") and GENERATOR_DEVICES[kwargs["generator"]._cdata] != DEVICE.type:
        raise RuntimeError(f"{operation} got the CPU's generator for {DEVICE}")
    held_args, held_kwargs = tree_map_only(Away, lambda x: x.held, (args, kwargs))
    result = operation(*held_args, **held_kwargs | ({"device": "cpu"} if "device" in kwargs else {}))
    if (kwargs.get("device") or DEVICE).type == "cpu" or (packet is aten.copy_ and args[0].is_cpu):
        return result
    return return_and_correct_aliasing(operation, args, kwargs, tree_map_only(torch.Tensor, Away, result))


def lstm_on_cpu(*args):
    """torch would ask for a fused cell, which only accelerators have."""
    results = aten.lstm.input(*tree_map_only(torch.Tensor, torch.Tensor.cpu, args))
    return tuple(result.to(DEVICE) for result in results)


KERNELS = torch.library.Library("aten", "IMPL")
KERNELS.impl("lstm.input", lstm_on_cpu, "AutogradPrivateUse1")
KERNELS.impl("_copy_from", lambda source, target, *_: run(aten.copy_.default, target, source), "PrivateUse1")
for factory in FACTORIES:
    for overload in (getattr(factory, name) for name in factory.overloads()):
        if any(argument.name == "device" for argument in overload._schema.arguments):
            KERNELS.impl(overload, partial(run, overload), "PrivateUse1")


class Accelerator(pl.accelerators.CPUAccelerator):
    def setup_device(self, device):
        """The CPU's would refuse another."""


def pytest_configure():
    from lipsplit import devices

    choose_device, start_trainer = devices.choose_device, pl.Trainer.__init__

    def start_away(trainer, **arguments):
        away = {"accelerator": Accelerator(), "strategy": pl.strategies.SingleDeviceStrategy(DEVICE)}
        start_trainer(trainer, **arguments | away)

    devices.choose_device = lambda name: choose_device(DEVICE if name == "auto" else name)
    pl.Trainer.__init__ = start_away
