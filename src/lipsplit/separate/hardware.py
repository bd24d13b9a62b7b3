"""Getting the most separation out of a device."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

PRECISIONS = ("fp32", "bf16", "auto")
MAX_WORKERS = 8  # Each holds the activations of a window.


def has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def worker_count(device: torch.device, windows: int) -> int:
    """A window is too small to keep several cores busy, so on a CPU each core takes windows of its own."""
    return max(min(torch.get_num_threads(), MAX_WORKERS, windows), 1) if device.type == "cpu" else 1


@contextmanager
def sharing_cores(workers: int) -> Iterator[ThreadPoolExecutor]:
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
