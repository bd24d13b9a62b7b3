"""Weights and input that any implementation can make alike, so that its output can be compared with ours.

The recorded values in the tests were taken by building the upstream network at the commit that each test file names,
filling it by the rule of `fill_by_name`, running it in evaluation mode on `noise`, and noting the `summary` of its
output. The script that did so is not kept here. scripts/benchmark.py compares the separators with upstream directly.
"""

import hashlib
import zlib

import numpy as np
import pytest
import torch
import yaml

from lipsplit.files import CONFIGS


def fill_by_name(model):
    """Gives each tensor values that depend only on its name and shape, and returns a digest of those."""
    tensors = {key: tensor for key, tensor in model.state_dict().items() if "num_batches_tracked" not in key}
    for key, tensor in tensors.items():
        z = torch.from_numpy(np.random.RandomState(zlib.crc32(key.encode())).standard_normal(tensor.shape))
        if key.endswith("running_var"):
            tensor.copy_(1 + 0.1 * z)
        elif key.endswith("gamma") or (z.ndim == 1 and key.endswith("weight")):
            tensor.copy_(0.7 + 0.1 * z)
        else:
            tensor.copy_(0.1 * z if key.endswith("beta") or z.ndim == 1 else z / (z.numel() / len(z)) ** 0.5)
    listing = "\n".join(f"{key} {list(tensors[key].shape)}" for key in sorted(tensors))
    return hashlib.sha256(listing.encode()).hexdigest()[:12]


def noise(*shape):
    return torch.from_numpy(np.random.RandomState(0).standard_normal(shape)).float()


def summary(output):
    """The first value, the one a third of the way, the last, and the sum of absolute values."""
    y = output.detach().double().flatten()
    return [y[0].item(), y[len(y) // 3].item(), y[-1].item(), y.abs().sum().item()]


def probes(output):
    return pytest.approx(summary(output), rel=1e-4, abs=1e-4)


def filled(model, digest=None, parameters=None):
    """The model with the weights of `fill_by_name`, checked against upstream's names and size if those are given."""
    found = fill_by_name(model)
    if digest:
        assert found == digest
    if parameters:
        assert sum(x.numel() for x in model.parameters()) == parameters
    return model.eval()


def model_settings(name):
    return yaml.safe_load((CONFIGS / "model" / f"{name}.yaml").read_text())


def trained_parameters(model):
    return sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
