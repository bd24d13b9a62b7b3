"""Times our separators beside the upstream code, in turns, with the same weights and input, and compares outputs.

    python scripts/benchmark.py tiger --upstream TIGER                 a checkout of JusperLee/TIGER
    python scripts/benchmark.py tiger_m --upstream TIGER --device cuda --training --compile
    python scripts/benchmark.py tfgridnet --upstream ESPNET            a checkout of espnet/espnet

MODEL is a file of configs/model, built with random weights, or a folder of weights. The upstream folder's code is
run. On one CPU thread the clock is the process's CPU time; otherwise it is the wall's. Exits 1 if fp32 outputs differ.
"""

import argparse
import contextlib
import inspect
import io
import statistics
import sys
import time
import types
import weakref
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from lipsplit.checkpoints import load_model
from lipsplit.checkpoints.reading import TIGER_ARGUMENTS
from lipsplit.errors import LipsplitError
from lipsplit.files import CONFIGS
from lipsplit.models.layers import checkpointed
from lipsplit.models.registry import build_model
from lipsplit.models.separators.tiger import Tiger
from lipsplit.types import SAMPLE_RATE

TOLERANCE = 1e-4  # Of the largest sample.


def upstream_tiger(folder: Path, settings: dict[str, Any]) -> nn.Module:
    # The packages' own __init__ files import a dozen libraries that the network does not use.
    for name in ("look2hear", "look2hear.models", "look2hear.layers"):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(folder.joinpath(*name.split(".")))]
    arguments = {theirs: settings[ours] for theirs, (ours, _) in TIGER_ARGUMENTS.items()}
    with contextlib.redirect_stdout(io.StringIO()):
        return import_module("look2hear.models.tiger").TIGER(**arguments, sample_rate=SAMPLE_RATE)


def upstream_tfgridnet(folder: Path, settings: dict[str, Any]) -> nn.Module:
    sys.path.insert(0, str(folder))
    # ESPnet looks its window up in torch.
    torch.sqrt_hann_window = lambda *arguments, **options: torch.hann_window(*arguments, **options).sqrt()

    class Separator(import_module("espnet2.enh.separator.tfgridnetv2_separator").TFGridNetV2):
        def forward(self, mixture: Tensor) -> Tensor:
            return torch.stack(super().forward(mixture, torch.full((len(mixture),), mixture.shape[1]))[0], 1)

    names = {
        "n_srcs": "sources",
        "n_fft": "fft_size",
        "stride": "hop",
        "window": "window",
        "n_layers": "blocks",
        "lstm_hidden_units": "hidden",
        "attn_n_head": "heads",
        "emb_dim": "channels",
        "emb_ks": "kernel",
        "emb_hs": "stride",
    }
    query_values = settings["query_channels"] * (settings["fft_size"] // 2 + 1)
    return Separator(0, attn_approx_qk_dim=query_values, **{theirs: settings[ours] for theirs, ours in names.items()})


UPSTREAM = {"tiger": upstream_tiger, "tfgridnet": upstream_tfgridnet}


def both_models(source: str, folder: Path) -> tuple[nn.Module, nn.Module]:
    if (config := CONFIGS / "model" / f"{source}.yaml").is_file():
        description = yaml.safe_load(config.read_text())
        ours = build_model(description, "separator")
    else:
        ours, checkpoint = load_model(source, "separator")
        description = checkpoint.model
    defaults = {name: argument.default for name, argument in inspect.signature(type(ours)).parameters.items()}
    try:
        theirs = UPSTREAM[description["architecture"]](folder, defaults | description)
    except ModuleNotFoundError as error:
        raise LipsplitError(f"{folder}: the upstream code cannot be imported from here ({error})") from error
    theirs.load_state_dict(ours.state_dict())
    return ours, theirs


def separated(model: nn.Module, mixture: Tensor, bf16: bool) -> Tensor:
    with torch.autocast(mixture.device.type, torch.bfloat16, bf16):
        return model(mixture).float()


def work(model: nn.Module, voices: Tensor, bf16: bool, training: bool) -> Callable[[], object]:
    if not training:
        return torch.inference_mode()(lambda: separated(model, voices.sum(1), bf16))
    # A rate of zero costs the same, and leaves both sides the same weights.
    optimizer = torch.optim.Adam(model.parameters(), lr=0.0)

    def step() -> None:
        (separated(model, voices.sum(1), bf16) - voices).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def measured(run: Callable[[], object], device: torch.device) -> tuple[float, float]:
    """Seconds, and on a GPU the peak of its memory in GB."""
    if device.type != "cuda":
        clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
        start = clock()
        run()
        return clock() - start, 0.0
    torch.cuda.synchronize(device)
    torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    run()
    torch.cuda.synchronize(device)
    return time.perf_counter() - start, torch.cuda.max_memory_allocated(device) / 1e9


class TensorBytes(TorchDispatchMode):
    """The most that the tensors made under it hold at once."""

    def __init__(self) -> None:
        super().__init__()
        self.alive: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()
        self.now = self.peak = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **kwargs or {})
        for tensor in result if isinstance(result, tuple | list) else [result]:
            if isinstance(tensor, Tensor) and (storage := tensor.untyped_storage()) not in self.alive:
                self.alive.add(storage)
                self._count(storage.nbytes())
                weakref.finalize(storage, self._count, -storage.nbytes())
        return result

    def _count(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)


class CheckpointedBlocks(nn.Module):
    def __init__(self, gridnet: nn.Module) -> None:
        super().__init__()
        self.gridnet = gridnet

    def forward(self, features: Tensor) -> Tensor:
        for block in self.gridnet.blocks:
            features = checkpointed(block, features, self.gridnet.recompute)
        return features


def count_memory(ours: nn.Module, theirs: nn.Module, batch: int, samples: int) -> None:
    """Runs the blocks, which hold nearly all of the activations, on tensors that have no data."""
    frames = samples // ours.hop + 1
    if isinstance(ours, Tiger):
        bands, channels = theirs.nband, theirs.feature_dim
        upstream, shape = theirs.separator, (bands, channels, frames)
        sides = {"upstream": (upstream, shape), "ours": (ours.separator, (frames, bands, channels))}
    else:
        bins, channels = ours.fft_size // 2 + 1, ours.deconv.in_channels
        upstream, shape = nn.Sequential(*theirs.blocks), (channels, frames, bins)
        sides = {"upstream": (upstream, shape), "ours": (CheckpointedBlocks(ours), (frames, bins, channels))}
    for side, (blocks, shape) in sides.items():
        blocks.to("meta").train()
        with TensorBytes() as tensors:
            blocks(torch.empty(batch, *shape, device="meta", requires_grad=True)).sum().backward()
        print(f"{side:9}{tensors.peak / 1e9:6.1f} GB of fp32 tensors at the peak of a training step, counted")


def compare(ours: nn.Module, theirs: nn.Module, mixture: Tensor, precisions: list[str]) -> bool:
    # TF32 keeps ten bits, so it is off while outputs are compared.
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        expected = separated(theirs.eval(), mixture, False)
        errors = {name: separated(ours.eval(), mixture, name == "bf16") - expected for name in {"fp32", *precisions}}
    for name, error in sorted(errors.items(), reverse=True):
        decibels = 10 * (expected.square().sum() / error.square().sum()).log10()
        print(
            f"Ours in {name} differs from upstream in fp32 by at most {error.abs().max():.1e}, {decibels:.0f} dB down"
        )
    return bool(errors["fp32"].abs().max() <= TOLERANCE * expected.abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--upstream", type=Path, required=True, help="the folder that holds look2hear/ or espnet2/")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--training", action="store_true", help="time a step of Adam in place of inference")
    parser.add_argument("--compile", action="store_true", help="use torch.compile on our side")
    parser.add_argument("--count-memory", action="store_true", help="count training's memory; needs no GPU")
    parser.add_argument("--precisions", nargs="+", choices=["fp32", "bf16"], default=["fp32", "bf16"])
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=4.0)
    parser.add_argument("--rounds", type=int, default=5, help="timed calls of each side, after one to warm up")
    options = parser.parse_args()

    torch.manual_seed(0)
    ours, theirs = (model.to(options.device) for model in both_models(options.model, options.upstream))
    voices = 0.05 * torch.randn(options.batch, 2, round(options.seconds * SAMPLE_RATE), device=options.device)
    if options.count_memory:
        return count_memory(ours, theirs, options.batch, voices.shape[-1])
    if options.compile:
        ours.compile()
    agree = compare(ours, theirs, voices[:1].sum(1), options.precisions)
    runs = {
        f"{side} {precision}": work(model.train(options.training), voices, precision == "bf16", options.training)
        for side, model in (("upstream", theirs), ("ours", ours))
        for precision in options.precisions
    }
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in runs}
    for _ in range(options.rounds + 1):
        for name in list(results):
            try:
                results[name].append(measured(runs[name], options.device))
            except (RuntimeError, TypeError) as error:  # Memory runs out, or an operation has no bf16.
                print(f"{name} fails: {str(error).splitlines()[0][:150]}")
                del results[name]

    what = "Training step" if options.training else "Inference"
    print(f"{what}, {options.batch} x {options.seconds:g} s, {options.device}, {torch.get_num_threads()} threads")
    medians = {name: statistics.median(seconds for seconds, _ in found[1:]) for name, found in results.items()}
    for name, seconds in medians.items():
        ratio = f"{medians['upstream fp32'] / seconds:7.2f}x" if "upstream fp32" in medians else ""
        memory = f"{results[name][-1][1]:7.1f} GB" if options.device.type == "cuda" else ""
        print(f"{name:14}{seconds * 1000:9.0f} ms{ratio}{memory}")
    if not agree:
        sys.exit(f"The outputs differ by more than {TOLERANCE} of the largest sample")


if __name__ == "__main__":
    try:
        main()
    except LipsplitError as error:
        sys.exit(str(error))
