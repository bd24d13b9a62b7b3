"""The folder that `infer.py` writes, which holds the work of one pipeline only."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from lipsplit.associate.fusion import likelihood_ratio_fusion, mean_fusion, scaled_margin_fusion
from lipsplit.challenge.streams import stream_files
from lipsplit.data.records import Mixture
from lipsplit.errors import ConfigError
from lipsplit.files import atomic_path, sha256, write_json, writing_to
from lipsplit.media.wav import write_wav
from lipsplit.pipeline.pipeline import Pipeline
from lipsplit.results.folder import RESULT_FILE, is_complete, read_description
from lipsplit.results.result import Result
from lipsplit.scoring.origin import FORMAT_VERSION, ORIGIN_FILE, read_origin
from lipsplit.types import Clip

VOTE_UNITS: dict[object, str] = {
    likelihood_ratio_fusion: "nats",
    mean_fusion: "in mean similarity",
    scaled_margin_fusion: "in weighted tanh",
}


@dataclass(frozen=True)
class EstimatesFolder:
    """`s1.wav`, `s2.wav` and `result.json` for each clip, and `infer.json` for all. `streams` are given ones."""

    path: Path
    pipeline: Pipeline
    streams: Path | None

    def check_pipeline(self) -> None:
        """Fails if any clip here, of whatever corpus or shard, is by another pipeline."""
        results = (read_description(path.parent) or {} for path in self.path.rglob(RESULT_FILE))
        if earlier := read_origin(self.path) or next(filter(lambda result: "recipe" in result, results), None):
            self._check_same(earlier)

    def claim(self) -> None:
        """Writes `infer.json`. Of shards that start together with different pipelines, only the first gets to."""
        with writing_to(self.path), FileLock(self.path / f".{ORIGIN_FILE}.lock"):
            if earlier := read_origin(self.path):
                self._check_same(earlier)
                return
            trained = {key for model in self.pipeline.provenance.values() for key in model.get("fingerprints", ())}
            origin = {
                "recipe": self.pipeline.fingerprint,
                "models": self.pipeline.models,
                "fingerprints": sorted(trained),
            }
            write_json(self.path / ORIGIN_FILE, {"format_version": FORMAT_VERSION, **origin})

    def has(self, mixture: Mixture) -> bool:
        """Whether the clip is finished, and from the files as they are now."""
        if (earlier := read_description(folder := self.path / mixture.name)) is None:
            return False
        self._check_same(earlier)
        return earlier.get("inputs") == self._inputs(mixture) and is_complete(folder)

    def write(self, mixture: Mixture, clip: Clip, result: Result) -> None:
        description, files, folder = result.describe(), {}, self.path / mixture.name
        voices, entries = (result.faces, description["faces"]) if clip.faces else (result.voices, description["voices"])
        for number, (voice, entry) in enumerate(zip(voices, entries, strict=True), 1):
            entry["file"] = f"s{number}.wav"
            with atomic_path(folder / entry["file"]) as scratch:
                write_wav(scratch, voice.sound)
                files[entry["file"]] = sha256(scratch)
        faces = zip(files, mixture.sources, clip.faces, strict=False)
        description |= {
            "unseen": [
                file for file, source, face in faces if source.video and not face.span(0, clip.frames).quality.any()
            ],
            "vote_units": {vote.name: VOTE_UNITS.get(vote.fusion, "") for vote in self.pipeline.votes},
            "recipe": self.pipeline.fingerprint,
            "inputs": self._inputs(mixture),
            "files": files,
        }
        write_json(folder / RESULT_FILE, description)

    def _inputs(self, mixture: Mixture) -> dict[str, str]:
        paths = {"mix.wav": mixture.path}
        for number, source in enumerate(mixture.sources, 1):
            if source.video:
                paths |= {f"s{number}.pkl": source.video.with_suffix(".pkl"), f"s{number}.mp4": source.video}
        if self.streams:
            paths |= {f"stream{n}": path for n, path in enumerate(stream_files(self.streams, mixture), 1)}
        return {name: sha256(path) for name, path in paths.items() if path.is_file()}

    def _check_same(self, earlier: Mapping[str, Any]) -> None:
        if earlier.get("recipe") != self.pipeline.fingerprint:
            raise ConfigError(
                f"{self.path}: was written with other models or settings ({_in_words(earlier.get('models', {}))}; now "
                f"{_in_words(self.pipeline.models)}). Repeat those, choose another out=, or delete it"
            )


def _in_words(models: Mapping[str, Any]) -> str:
    return f"pipeline={models.get('pipeline')} separator={models.get('separator', {}).get('source', 'none')}"
