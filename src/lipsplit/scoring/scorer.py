"""Filling in the items' scores, metric by metric."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lipsplit.errors import InputError
from lipsplit.metrics import character_error_rate
from lipsplit.metrics.si_sdr import ideal_mask_si_sdr
from lipsplit.permutation import best_pairing
from lipsplit.scoring.audio_files import AudioFile
from lipsplit.scoring.items import Item
from lipsplit.scoring.metric_table import METRICS, REFERENCES, SI_SDR
from lipsplit.scoring.runner import Measure, Runner
from lipsplit.scoring.workers import Failure

IDEAL_MASK = Measure("Ideal mask", "phase-sensitive, 32 ms", ideal_mask_si_sdr)


@dataclass(frozen=True)
class ItemScorer:
    """Scores any system's items against one corpus.

    Attributes:
        enrolment: Each clean recording that is pooled into a voiceprint, with its speaker.
        ordered: Whether estimate n is meant to be source n. If not, each is scored against the source it fits best.
    """

    runner: Runner
    measures: Mapping[str, Measure]
    enrolment: Sequence[tuple[str, AudioFile]]
    ordered: bool
    ignore_case: bool

    def score(self, clips: Sequence[Sequence[Item]]) -> list[Item]:
        items = [item for clip in clips for item in clip]
        if "si_sdr" in self.measures or not self.ordered:
            self._pair(clips)
        # Networks go first, so that weights that do not load stop the run early.
        for metric in sorted(self.measures, key=lambda name: self.measures[name].load is None):
            if metric == "cer":
                self._cer(items)
            elif metric == "spk_sim":
                self._speaker_similarity(items)
            else:
                for item, value in self._values(metric, items):
                    item.scores.update(zip(METRICS[metric].columns, np.atleast_1d(value).tolist(), strict=True))
        for metric in self.measures.keys() & {"si_sdr", "sdr"}:
            for item, value in self._of_mixture(self.measures[metric], items, metric):
                item.scores[f"{metric}i"] = item.scores[metric] - value
        for item, value in self._of_mixture(IDEAL_MASK, items, "si_sdr_best"):
            item.scores["separation_loss"] = value - item.scores["si_sdr_best"]
        return items

    def _values(self, metric: str, items: Sequence[Item]) -> Iterator[tuple[Item, Any]]:
        """The metric's raw value for each item that gives one. The others get their reason."""
        requests: dict[Item, tuple[AudioFile, ...]] = {}
        for item in items:
            if item.reference and item.reference.status == "silent":
                item.failures[metric] = "the reference is silent"
                continue
            files = [item.estimate]
            if METRICS[metric].needs == REFERENCES:
                if item.reference is None:
                    continue
                files.append(item.reference)
            if broken := next((file for file in files if file.fault), None):
                item.failures[metric] = f"{broken.path} {broken.fault}"
            else:
                requests[item] = tuple(files)
        values = self.runner.measure(self.measures[metric], list(requests.values()))
        for item, value in zip(requests, values, strict=True):
            if isinstance(value, Failure):
                item.failures[metric] = value.reason
            else:
                yield item, value

    def _pair(self, clips: Sequence[Sequence[Item]]) -> None:
        """Finds the order of each clip's estimates with the best SI-SDR, and scores or adopts it."""
        requests = [
            (heard.estimate, wanted.reference)
            for clip in clips
            for heard in clip
            for wanted in clip
            if wanted.reference and wanted.reference.status == "ok" and not heard.estimate.fault
        ]
        results = zip(requests, self.runner.measure(SI_SDR, requests), strict=True)
        known: dict[Any, float] = {pair: value for pair, value in results if not isinstance(value, Failure)}
        for clip in clips:
            # (estimates, references)
            matrix = np.array([[known.get((a.estimate, b.reference), np.nan) for b in clip] for a in clip])
            # A row or column of zeros adds the same to every order, so the files that are there decide.
            rows, margin = best_pairing(np.nan_to_num(matrix))
            if not self.ordered:
                for item, estimate in zip(clip, [clip[row].estimate for row in rows], strict=True):
                    item.estimate = estimate
            if "si_sdr" not in self.measures or np.isnan(matrix).any():
                continue
            kept = rows == tuple(range(len(clip)))
            for column, (item, row) in enumerate(zip(clip, rows, strict=True)):
                item.scores["si_sdr_best"] = float(matrix[row, column])
                if self.ordered and len(clip) > 1:
                    # Identical estimates tie, and must not pass for a right assignment.
                    item.scores["assignment_accuracy"] = 0.5 if kept and not margin else float(row == column)
                    item.scores["assignment_loss"] = float(matrix[row, column] - matrix[column, column])

    def _of_mixture(self, measure: Measure, items: Sequence[Item], column: str) -> Iterator[tuple[Item, float]]:
        """The measure with the mixture in place of the estimate, for the items that have a score in `column`."""
        requests = {
            item: (item.mixture, item.reference)
            for item in items
            if item.reference and column in item.scores and not item.mixture.fault
        }
        values = zip(requests, self.runner.measure(measure, list(requests.values())), strict=True)
        return ((item, value) for item, value in values if not isinstance(value, Failure))

    def _cer(self, items: Sequence[Item]) -> None:
        transcribed = []
        for item in (item for item in items if item.source.transcript is not None):
            try:
                item.ref_text = item.source.text or ""
            except InputError as error:
                item.failures["cer"] = str(error)
                continue
            if not item.ref_text:
                item.notes.append("the transcript is missing or empty, so CER counts every character heard")
            transcribed.append(item)
        fold = str.casefold if self.ignore_case else str
        for item, text in self._values("cer", transcribed):
            item.hyp_text, item.scores["cer"] = text, character_error_rate(fold(text), fold(item.ref_text))

    def _speaker_similarity(self, items: Sequence[Item]) -> None:
        """The cosine to the speaker's voiceprint, which is the mean unit embedding of their clean speech."""
        embeddings = self.runner.measure(self.measures["spk_sim"], [(file,) for _, file in self.enrolment])
        pools = defaultdict(list)
        for (speaker, _), embedding in zip(self.enrolment, embeddings, strict=True):
            if not isinstance(embedding, Failure):
                pools[speaker].append(embedding)
        voiceprints = {speaker: np.mean(pool, axis=0) for speaker, pool in pools.items()}
        for item in items:
            if (speaker := item.source.speaker) not in voiceprints:
                item.failures["spk_sim"] = f"no clean speech of {speaker}" if speaker else "the speaker has no label"
        for item, embedding in self._values("spk_sim", [item for item in items if "spk_sim" not in item.failures]):
            voiceprint = voiceprints[item.source.speaker]
            norms = np.linalg.norm(embedding) * np.linalg.norm(voiceprint)
            item.scores["spk_sim"] = float(voiceprint @ embedding / (norms + 1e-8))
