"""Writes tiny networks with random weights in place of DAVE's public checkpoints, to try commands without them.

    python scripts/dave_stand_ins.py FOLDER

Whatever is computed with them means nothing.
"""

import argparse
import sys
from pathlib import Path

import torch

from lipsplit.checkpoints import write_checkpoint
from lipsplit.models.registry import ARCHITECTURES, build_model

TINY = {
    "wespeaker": {"width": 4, "blocks": [1, 1, 1, 1], "embedding": 16},
    "stable_syncnet": {"widest": 16, "groups": 2},
    "syncnet": {"width": 1},
    "mossformergan": {"width": 16, "blocks": 1},
    "fan": {"width": 16, "stacks": 1},
}


def write_stand_ins(folder: Path) -> None:
    for architecture, arguments in TINY.items():
        torch.manual_seed(0)
        description = {"architecture": architecture, **arguments}
        model = build_model(description, ARCHITECTURES[architecture].role)
        write_checkpoint(folder / architecture, description, model.state_dict(), {"note": "random weights"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    write_stand_ins(folder := parser.parse_args().folder)
    print(f"Stand-ins with random weights are in {folder}: {', '.join(TINY)}", file=sys.stderr)
