"""The Real-World AVSE Challenge's folders, and its files of landmarks."""

import io
import json
import logging
import os
import pickle
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from lipsplit.data.records import Corpus, Mixture, Source
from lipsplit.data.sound_files import SoundFile
from lipsplit.errors import ConfigError, InputError
from lipsplit.files import read_text
from lipsplit.settings import UserPath
from lipsplit.types import FaceTrack

TRACKS = (1, 2)
SCENES = ("mix", "remix")
SPEAKERS = ("s1", "s2")

log = logging.getLogger(__name__)


def challenge(
    root: UserPath,
    split: Literal["dev", "test"],
    tracks: Annotated[list[Literal[1, 2]], Field(min_length=1)] | None = None,
    scenes: Annotated[tuple[str, ...], Field(min_length=1)] = SCENES,
    answers: bool = True,
) -> Corpus:
    """Every clip that has a folder or a manifest entry. The dev split may be trained on.

    Args:
        root: Holds `track1/` and `track2/`, or is the folder of one track, or of one split.
        tracks: By default, every track that is there.
        answers: False for inference, which looks at no manifest, reference or transcript.
    """
    if not set(scenes) <= set(SCENES):
        raise ConfigError(f"data.scenes must be a list out of [{','.join(SCENES)}], not {list(scenes)}")
    # Voiceprints come from the remix scene even when only mix is scored.
    wanted = [scene for scene in SCENES if scene in scenes or (answers and scene == "remix")]
    found = [
        mixture
        for track, folder in _split_folders(root, split, tracks).items()
        for scene in wanted
        for mixture in _read_scene(folder / scene, f"track{track}", split, answers)
    ]
    if not (clips := [mixture for mixture in found if mixture.scene in scenes]):
        raise InputError(f"{root}: has no {split} clips of {' or '.join(scenes)}")
    enrolment = [source for mixture in found for source in mixture.sources]
    return Corpus(train=clips, enrolment=enrolment) if split == "dev" else Corpus(test=clips, enrolment=enrolment)


def _read_scene(folder: Path, track: str, split: str, answers: bool) -> list[Mixture]:
    scene, names = folder.name, {clip.name for clip in folder.glob("[!.]*/")}
    manifest = folder.with_name(f"{scene}_manifest.json")
    entries = _read_entries(manifest) if answers and names else {}
    # In dev an absent answer is a fault to be reported; in test it is the rule.
    expected = answers and split == "dev"
    if expected and (unlisted := names - entries.keys()):
        log.warning("%s: does not list %d clips, such as %s", manifest, len(unlisted), min(unlisted))

    def source(name: str, tag: str) -> Source:
        reference, text, video = (folder / name / f"{tag}.{suffix}" for suffix in ("wav", "txt", "mp4"))
        if not answers:
            return Source(video=video)
        speaker = str(entries.get(name, {}).get(f"{tag}_speaker") or "")
        sound = SoundFile(reference) if scene == "remix" and (expected or reference.exists()) else None
        transcript = text if text.exists() else "" if expected else None
        # A remix is named after its two sources.
        ids = name.split("_")
        utterance = f"{speaker}/{ids[SPEAKERS.index(tag)]}" if len(ids) == len(SPEAKERS) else ""
        return Source(sound, speaker, transcript, video, utterance)

    return [
        Mixture(
            f"{track}/{split}/{scene}/{name}",
            SoundFile(folder / name / "mix.wav"),
            tuple(source(name, tag) for tag in SPEAKERS),
            recording=f"{scene}/{name}",  # Track 2 repeats track 1's sound under the same names.
            track=track,
            scene=scene,
        )
        for name in sorted(names | entries.keys())
    ]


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


def _split_folders(root: Path, split: str, tracks: Sequence[int] | None) -> dict[int, Path]:
    def has_scenes(folder: Path) -> bool:
        return any((folder / scene).is_dir() for scene in SCENES)

    folders = {track: root / f"track{track}" / split for track in tracks or TRACKS}
    if present := {track: folder for track, folder in folders.items() if has_scenes(folder)}:
        if tracks and (absent := folders.keys() - present.keys()):
            raise InputError(f"{folders[min(absent)]}: is missing, though data.tracks asks for it")
        return present
    if (folder := next(filter(has_scenes, [root / split, root]), None)) is None:
        raise InputError(
            f"{next(iter(folders.values())).absolute()}: no challenge data here. Get it from the organisers of the "
            f"Real-World AVSE Challenge, and put its track1/ and track2/ in {root} or pass data.root=FOLDER"
        )
    full = Path(os.path.normpath(folder.absolute()))
    if full.name in {"dev", "test"} - {split}:
        raise InputError(f"{root}: is the {full.name} split, not {split}; use data=challenge_{full.name}")
    named = [int(match[1]) for part in full.parts[-2:] if (match := re.search(r"track[ _-]?([12])", part.lower()))]
    if named and (not tracks or named[-1] in tracks):
        return {named[-1]: folder}
    if named or not tracks or len(tracks) > 1:
        raise InputError(f"{root}: holds one track only; say which with data.tracks=[1] or data.tracks=[2]")
    return {tracks[0]: folder}


class _ArraysOnly(pickle.Unpickler):
    """Any other pickle can name a function and have it called."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "ndarray"): np.ndarray,
            ("numpy", "dtype"): _numeric_dtype,
            ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
            ("numpy._core.numeric", "_frombuffer"): _array_from_buffer,
            ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),  # Protocol 2 keeps bytes as text.
        }
        if (found := allowed.get((module.replace("numpy.core", "numpy._core"), name))) is None:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only lists and arrays are allowed")
        return found


def _numeric_dtype(code: str, *_: Any) -> np.dtype:
    if (dtype := np.dtype(code, copy=True)).kind not in "iuf":
        raise pickle.UnpicklingError(f"it holds an array of {dtype}, not of numbers")
    return dtype


def _array_from_buffer(buffer: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


def read_landmarks(path: Path) -> FaceTrack | None:
    """The face in a `.pkl` file, or None if the file is missing or empty, or shows a face in no frame."""
    if not path.exists() or not path.stat().st_size:
        return None
    try:
        frames = _ArraysOnly(io.BytesIO(path.read_bytes())).load()
        if not isinstance(frames, list | np.ndarray):
            raise InputError(f"it holds a {type(frames).__name__}, not a list with an entry for each frame")
        face = FaceTrack.from_landmarks(frames)
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(f"{path}: is not a file of landmarks ({error})") from error
    return face if face.quality.any() else None
