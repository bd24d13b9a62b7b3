"""The challenge's answers: clean sources, speaker labels and transcripts. Inference never reads them."""

import json
import logging
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from lipsplit.data.corpora.challenge import SCENES, SPEAKERS, ChallengeClip, list_clips
from lipsplit.data.records import Mixture, Voice
from lipsplit.errors import InputError
from lipsplit.files import read_text

log = logging.getLogger(__name__)


def read_challenge(
    root: str | Path, split: str, tracks: Sequence[int] | None = None, scenes: Sequence[str] = SCENES
) -> list[Mixture]:
    """Every clip that has a folder or a manifest entry. The arguments are those of `list_clips`."""
    mixtures = []
    for folder, group in groupby(list_clips(root, split, tracks, scenes), lambda clip: clip.folder.parent):
        clips = {clip.folder.name: clip for clip in group}
        first = next(iter(clips.values()))
        manifest = folder.with_name(f"{first.scene}_manifest.json")
        entries = _read_entries(manifest)
        if split == "dev" and (unlisted := clips.keys() - entries.keys()):
            log.warning("%s: does not list %d clips, such as %s", manifest, len(unlisted), min(unlisted))
        for name in sorted(clips.keys() | entries.keys()):
            clip = ChallengeClip(first.track, split, first.scene, folder / name)
            voices = tuple(_voice(clip, tag, entries.get(name, {})) for tag in SPEAKERS)
            # Track 2 repeats track 1's sound under the same names.
            recording = f"{clip.scene}/{name}"
            mixtures.append(
                Mixture(clip.key, recording, clip.folder / "mix.wav", voices, f"track{clip.track}", clip.scene)
            )
    return mixtures


def _voice(clip: ChallengeClip, tag: str, entry: dict[str, Any]) -> Voice:
    reference, transcript = clip.folder / f"{tag}.wav", clip.folder / f"{tag}.txt"
    # In dev an absent answer is a fault to be reported; in test it is the rule.
    expected = clip.split == "dev"
    return Voice(
        reference if clip.scene == "remix" and (expected or reference.exists()) else None,
        str(entry.get(f"{tag}_speaker") or ""),
        transcript if transcript.exists() else "" if expected else None,
    )


def _read_entries(manifest: Path) -> dict[str, dict[str, Any]]:
    if not manifest.exists():
        return {}
    try:
        entries = json.loads(read_text(manifest))
    except ValueError as error:
        raise InputError(f"{manifest}: is not JSON ({error})") from error
    if not isinstance(entries, list):
        raise InputError(f"{manifest}: must be a list with an object for each clip")
    for number, entry in enumerate(entries, 1):
        name = entry.get("mix_id") if isinstance(entry, dict) else None
        if not isinstance(name, str) or name in {"", ".."} or Path(name).name != name:
            raise InputError(f'{manifest}: entry {number} needs a "mix_id": the name of its folder, in quotes')
    return {entry["mix_id"]: entry for entry in entries}
