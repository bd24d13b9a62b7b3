"""What weights record of their training, and the model card that says it in words."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from torch import nn

from lipsplit.checkpoints import BEST_OF_RUN, Checkpoint, write_checkpoint
from lipsplit.data.provenance import fingerprints
from lipsplit.data.records import Source
from lipsplit.files import atomic_path, is_hub_id
from lipsplit.progress import Progress
from lipsplit.settings import dotted
from lipsplit.training.settings import RunSettings

MODEL_CARD = "README.md"


def provenance_of(
    settings: RunSettings, trained_on: Iterable[Source], parent: Checkpoint | None, progress: Progress
) -> dict[str, Any]:
    """It names no folder of this machine, since weights are shared. `docs/training.md` describes the keys."""
    inherited = dict(parent.provenance) if parent else {}
    known = fingerprints(trained_on, progress) | set(inherited.pop("fingerprints", []))
    earlier = inherited.pop("parents", [])
    parents = (
        [{"source": _public_name(parent.source), "sha256": parent.sha256, **inherited}, *earlier] if parent else []
    )
    for key, source in dotted(getattr(settings, "model", {})):
        if key.endswith(".pretrained") and source:
            parents.append({"source": _public_name(str(source))})
    corpus = {key: value for key, value in (settings.data.model_extra or {}).items() if _describes_data(key, value)}
    return {
        "lipsplit": version("lipsplit"),
        "experiment": settings.run_name,
        "data": {"name": settings.data.name, **corpus},
        "parents": parents,
        "fingerprints": sorted(known),
    }


def write_best(
    run: Path, role: str, description: Mapping[str, Any], model: nn.Module, provenance: Mapping[str, Any]
) -> None:
    """Writes a run's `best/`: the weights, and a model card with the metadata that the Hugging Face hub reads."""
    write_checkpoint(run / BEST_OF_RUN, description, model.state_dict(), provenance)
    with atomic_path(run / BEST_OF_RUN / MODEL_CARD) as scratch:
        scratch.write_text(_model_card(role, description, provenance), encoding="utf-8")


def _model_card(role: str, description: Mapping[str, Any], provenance: Mapping[str, Any]) -> str:
    network = description.get("architecture") or description["_target_"]
    metadata: dict[str, Any] = {"library_name": "lipsplit", "tags": ["speech-separation", role]}
    if role == "separator":
        metadata["pipeline_tag"] = "audio-to-audio"
    if on_hub := [parent["source"] for parent in provenance["parents"] if "/" in parent["source"]]:
        metadata["base_model"] = on_hub
    rows = {"Network": f"`{network}`", "Training data": _data_in_words(provenance)}
    if "step" in provenance:
        rows["Steps"] = f"{provenance['step']:,}"
        rows |= {f"Validation {name}": f"{value:.3f}" for name, value in provenance["validation"].items()}
    lines = [
        f"---\n{yaml.safe_dump(metadata, allow_unicode=True)}---\n",
        f"# {provenance['experiment']}\n",
        f"A {role} for sound at 16 kHz, trained with lipsplit {provenance['lipsplit']}.\n",
        "| | |\n|---|---|",
        *(f"| {name} | {value} |" for name, value in rows.items()),
        "\n`config.json` has fingerprints of the training data, by which lipsplit's scoring leaves that data out.",
    ]
    if "step" in provenance:
        lines.append("The validation set also chose these weights, so its scores are optimistic.")
    if provenance["parents"]:
        lines.append("\nIt builds on these weights, whose licences apply too:\n")
    for parent in provenance["parents"]:
        lines.append(f"- `{parent['source']}`" + (f", trained on {_data_in_words(parent)}" if "data" in parent else ""))
    if role in ("separator", "matcher"):
        command = f"lipsplit separate talk.mp4 --{role} WEIGHTS"
        if "_target_" in description:
            command += f" --allow-import {network.partition('.')[0]}"
        lines.append(f"\nTo use it, give this folder or its hub id:\n\n```bash\n{command}\n```")
    return "\n".join(lines) + "\n"


def _describes_data(key: str, value: Any) -> bool:
    is_path = any(separator in str(value) for separator in "/\\")
    return key not in ("_target_", "order", "scenes") and value is not None and not is_path


def _public_name(source: str) -> str:
    """A hub id as it is, and of a path only the run's or the file's name."""
    if not Path(source).exists() and (is_hub_id(source) or source.startswith("lipsplit:")):
        return source
    path = Path(source).expanduser().resolve()
    return path.parent.name if path.name == "best" else path.name


def _data_in_words(provenance: Mapping[str, Any]) -> str:
    options = ", ".join(f"{key} {value}" for key, value in provenance["data"].items() if key != "name")
    return provenance["data"]["name"] + (f" ({options})" if options else "")
