"""Tables in the form of DAVE's Tables 1 and 2."""

from collections.abc import Mapping, Sequence, Set
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from lipsplit.checkpoints import load_model
from lipsplit.data.stored_corpus import StoredCorpus
from lipsplit.devices import choose_device
from lipsplit.errors import InputError
from lipsplit.files import atomic_path
from lipsplit.losses.si_snr import match_by_si_snr
from lipsplit.progress import Progress
from lipsplit.scoring.paper_tables import TITLES, markdown_table, means, read_items


def write_table1(
    path: Path, corpus: StoredCorpus, rows: Mapping[str, tuple[str | Path, bool]], preface: str, progress: Progress
) -> None:
    """Each row has a separator, and whether its synthetic mixtures are additive."""
    if not (counts := [len(corpus.draws[name]) for name in ("synthetic_test", "validation")])[0]:
        raise InputError(f"{corpus.folder}: has no synthetic test set for Table 1 (corpus.synthetic.test_count)")

    @cache
    @torch.inference_mode()
    def score(separator: str | Path, subset: str, additive: bool = False) -> float:
        device, scores, mixtures = choose_device("auto"), [], corpus.mixtures([subset], additive)
        model = load_model(separator, "separator")[0].to(device)
        for mixture in mixtures:
            waves = torch.from_numpy(np.stack([mixture.sound, *(source.sound for source in mixture.sources)]))
            waves, samples = waves.to(device), torch.tensor([len(mixture.sound)], device=device)
            scores.append(match_by_si_snr(model(waves[:1]), waves[None, 1:], samples).per_item.item())
            progress("Scoring Table 1", len(scores), len(mixtures))
        return fmean(scores)

    cells = []
    for title, (separator, additive) in rows.items():
        synthetic, real = score(separator, "synthetic_test", additive), score(separator, "validation")
        cells.append([title, str(separator), *(f"{value:.2f}" for value in (synthetic, real, abs(synthetic - real)))])
    note = (
        f"SI-SDR in dB, best permutation, means removed. Synthetic is {counts[0]} mixtures of the row's kind, from "
        f"speakers held out of training. Real is the {counts[1]} held-out dev remixes, which chose the tuned weights."
    )
    table = markdown_table(["Data", "Separator", "Synthetic", "Real", "Absolute gap"], cells)
    _write(path, ["# Table 1: the gap between synthetic and real data", "", preface, "", note, "", *table])


def write_table2(path: Path, scored: Mapping[str, Path], held_out: Set[str], preface: str) -> None:
    """`scored` has a folder of scores for each row. `held_out` names the remixes that may count, as `remix/ID`."""
    note = (
        "On dev: every real recording, and the remixes whose sources the corpus held out. Those chose the weights, "
        "their speakers were heard in training, and the router was fitted on dev, so these figures are optimistic. "
        "From its row on, each loss's model is also the judge of its metric."
    )
    lines = ["# Table 2: one step at a time", "", preface, "", note]
    items = {title: read_items(folder, held_out) for title, folder in scored.items()}
    for track in sorted({row["track"] for rows in items.values() for row in rows}):
        cells = [[title, *means([row for row in rows if row["track"] == track])] for title, rows in items.items()]
        lines += ["", f"## Track {track.removeprefix('track')}", "", *markdown_table(["Configuration", *TITLES], cells)]
    _write(path, lines)


def _write(path: Path, lines: Sequence[str]) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="utf-8")
