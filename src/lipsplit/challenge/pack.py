"""`lipsplit pack`: checks a submission against the challenge's clips, and zips each track."""

import logging
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from lipsplit.data.corpora import EvaluationData
from lipsplit.data.corpora.challenge import SCENES
from lipsplit.errors import ConfigError, InputError
from lipsplit.files import atomic_path
from lipsplit.progress import Progress
from lipsplit.scoring.audio_files import AudioFile, inspect_files
from lipsplit.scoring.items import find_estimates
from lipsplit.settings import Settings, UserPath, validate
from lipsplit.types import SAMPLE_RATE

ENCODINGS = {(container, samples) for container in ("WAV", "WAVEX") for samples in ("PCM_16", "FLOAT")}
MOST_LISTED = 20

log = logging.getLogger(__name__)


class PackSettings(Settings):
    data: EvaluationData
    out: UserPath
    check_only: bool


def run(config: DictConfig, progress: Progress) -> None:
    settings = validate(PackSettings, OmegaConf.to_object(config))
    mixtures, out = settings.data.read().evaluation, settings.out
    if not mixtures[0].track:
        raise ConfigError("only the challenge takes submissions; use data=challenge_test or data=challenge_dev")
    if not settings.check_only and set(config.data.scenes) != set(SCENES):
        raise ConfigError("a submission holds both scenes; leave data.scenes out, or pass check_only=true")
    clips = list(zip(mixtures, find_estimates(mixtures, out), strict=True))
    files = inspect_files((path for mixture, paths in clips for path in (mixture.path, *paths)), progress)

    faults: list[str] = []
    tracks: dict[str, list[Path]] = defaultdict(list)
    for mixture, paths in clips:
        if fault := files[mixture.path].fault:
            faults.append(f"{mixture.path}: {fault}, so the estimates' length cannot be checked")
        faults += [f"{path}: {fault}" for path in paths for fault in _faults(files[path], files[mixture.path])]
        tracks[mixture.track] += paths
    estimates = sum(map(len, tracks.values()))
    if silent := [path for _, paths in clips for path in paths if files[path].status == "silent"]:
        log.warning("%d of %d estimates are silent, such as %s", len(silent), estimates, silent[0])
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults[:MOST_LISTED])
        raise InputError(f"{out}: cannot be submitted, and no zip was written. Faults: {len(faults)}{listed}")
    log.info("All %d estimates are there: 16 kHz, mono, finite and as long as their mixtures.", estimates)
    if not settings.check_only:
        for track, paths in tracks.items():
            _zip(out / f"submission_{track}_{config.data.split}.zip", out, paths, progress)


def _faults(estimate: AudioFile, mixture: AudioFile) -> Iterator[str]:
    if estimate.fault:
        yield estimate.fault
        return
    if estimate.rate != SAMPLE_RATE:
        yield f"is at {estimate.rate} Hz, not {SAMPLE_RATE}"
    elif not mixture.fault and estimate.samples != mixture.samples:
        yield f"has {estimate.samples} samples, and its mixture {mixture.samples}"
    if estimate.channels != 1:
        yield f"has {estimate.channels} channels, not 1"
    if estimate.encoding not in ENCODINGS:
        yield f"is {' '.join(estimate.encoding)}, not a WAV file of 16-bit or 32-bit float samples"


def _zip(archive: Path, out: Path, paths: list[Path], progress: Progress) -> None:
    # Sound hardly deflates, so the fastest level loses little.
    with (
        atomic_path(archive) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as packed,
    ):
        for done, path in enumerate(paths, 1):
            packed.write(path, path.relative_to(out).as_posix())
            progress(archive.name, done, len(paths))
    log.info("Wrote %s: %d files, %.1f MB", archive, len(paths), archive.stat().st_size / 1e6)
