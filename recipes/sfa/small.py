"""The small mode: tiny networks, a few steps, and stand-ins for the corpora made from the samples."""

import tarfile
from itertools import combinations
from pathlib import Path

from libri2mix import Origin

from lipsplit.errors import InputError
from lipsplit.files import atomic_path, sha256

NEEDED = ("speech/dev", "grid", "challenge")
MIXTURES = {"train-clean-360": 24, "dev-clean": 3}


def overrides(data: Path, _: Path) -> dict[str, dict[str, object]]:
    """For each step of the recipe."""
    quick: dict[str, object] = {
        "data.workers": 0,
        "data.batch_size": 2,
        "data.segment_seconds": 1,
        "trainer.max_steps": 6,
    }
    faces = {"data.root": data / "grid", "data.subsets": "[trainval]", "data.most_clips": 8}
    return {
        "separator_libri2mix": quick | {"model": "tfgridnet_tiny", "optimizer.lr": 3e-3},
        "avclip_lrs3": quick | faces | {"model": "avclip_tiny"},
        "separator_remix": quick,
        "separator_remix_dynamic": quick,
        "avclip_remix": quick,
        "score": {"metrics": "[si_sdr,stoi]", "workers": 1, "worst_clips": 1},
    }


def miniature_origin(data: Path, folder: Path) -> Origin:
    """Packs the sample speakers as LibriSpeech is packed, and lists mixtures of them as Libri2Mix's authors do."""
    speakers = [
        files for speaker in sorted((data / "speech/dev").iterdir()) if (files := sorted(speaker.glob("*.flac")))
    ]
    if len(speakers) < 4:
        raise InputError(f"{data / 'speech/dev'}: needs four folders of speakers or more, with LibriSpeech's files")
    digests = {}
    for part, chosen in ("train-clean-360", speakers[2:]), ("dev-clean", speakers[:2]):
        pairs = [pair for two in combinations(chosen, 2) for pair in list(zip(*two, strict=False))[:4]][
            : MIXTURES[part]
        ]
        places = {file: "/".join([part, *file.stem.split("-")[:2], file.name]) for pair in pairs for file in pair}
        if not (archive := folder / f"{part}.tar.gz").exists():
            with (
                atomic_path(archive) as scratch,
                tarfile.open(scratch, "w:gz", compresslevel=1, dereference=True) as tar,
            ):
                for file, place in places.items():
                    tar.add(file, f"LibriSpeech/{place}")
        rows = [f"{one.stem}_{other.stem},{places[one]},0.6,{places[other]},0.5\n" for one, other in pairs]
        with atomic_path(folder / f"libri2mix_{part}.csv") as scratch:
            scratch.write_text("".join(["mixture_ID,source_1_path,source_1_gain,source_2_path,source_2_gain\n", *rows]))
        digests[part] = sha256(archive)
    return Origin(folder.resolve().as_uri(), folder.resolve().as_uri(), digests)
