"""Weights and input that any implementation can make alike, so that its output can be compared with ours."""

import hashlib
import zlib

import numpy as np
import torch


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


def landmarks_of(output):
    y = output.detach().flatten()
    return [y[0].item(), y[len(y) // 3].item(), y[-1].item(), y.abs().sum().item()]
