"""The clips that scored worst, to look at and listen to."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from lipsplit.scoring.audio_files import AudioFile
from lipsplit.scoring.columns import COLUMNS
from lipsplit.scoring.items import Item
from lipsplit.scoring.leaderboard import RANKED
from lipsplit.scoring.report.parts import Example, Player, Section
from lipsplit.scoring.report.sound import sound_url, spectrogram_url
from lipsplit.types import SAMPLE_RATE

EXCERPT_SECONDS = 12
PLAYED_PEAK = 0.9
MOST_TELLING = ("si_sdr", "pesq", "stoi", "cer", "spk_sim", "dnsmos_ovr", "utmos")


def worst_clips(items: Sequence[Item], count: int) -> Section | None:
    """Scenes take turns, each ranked by the most telling metric that it has: a real mix has no SI-SDR."""
    scenes: dict[str, dict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in items:
        scenes[item.clip.scene][item.clip.key].append(item)
    places = [entry for clips in scenes.values() for entry in _ranked(list(clips.values()))]
    chosen = sorted(places, key=lambda entry: entry[0])[:count]
    if not chosen:
        return None
    chosen.sort(key=lambda entry: MOST_TELLING.index(entry[1]))
    about = (
        f"The first {EXCERPT_SECONDS} s at most, from 0 to 8 kHz. A clip's sounds share one gain and one colour scale, "
        "so their levels compare."
    )
    return Section("Worst clips", [about], examples=[_example(column, clip) for _, column, clip in chosen])


def _ranked(clips: list[list[Item]]) -> list[tuple[int, str, list[Item]]]:
    for column in MOST_TELLING:
        if scored := [clip for clip in clips if any(column in item.scores for item in clip)]:
            scored.sort(key=lambda clip: _mean(clip, column), reverse=COLUMNS[column].lower_is_better)
            # Both tracks hold the same sound, so only the worse of the two is shown.
            distinct: dict[str, list[Item]] = {}
            for clip in scored:
                distinct.setdefault(clip[0].clip.recording, clip)
            return [(place, column, clip) for place, clip in enumerate(distinct.values())]
    return []


def _mean(clip: Sequence[Item], column: str) -> float:
    return fmean(item.scores[column] for item in clip if column in item.scores)


def _example(column: str, clip: Sequence[Item]) -> Example:
    files = [clip[0].mixture, *(file for item in clip for file in (item.estimate, item.reference) if file)]
    waves = {file: file.read()[: EXCERPT_SECONDS * SAMPLE_RATE] for file in files if not file.fault}
    gain = PLAYED_PEAK / max(1e-3, *(float(np.abs(wave).max()) for wave in waves.values()))

    def player(title: str, file: AudioFile, lines: Sequence[str] = ()) -> Player:
        if file.fault:
            return Player(title, [f"{file.path.name} {file.fault}"])
        return Player(title, lines, spectrogram_url(waves[file] * gain), sound_url(waves[file] * gain))

    columns = [[player("Mixture", clip[0].mixture)]]
    for number, item in enumerate(clip, 1):
        clean = [player(f"Reference s{number}", item.reference)] if item.reference else []
        columns.append([*clean, player(f"Estimate {item.estimate.path.name}", item.estimate, _facts(item))])
    remark = f"Mean {COLUMNS[column].title}: {_mean(clip, column):.{COLUMNS[column].decimals}f}."
    if any(item.scores.get("assignment_accuracy") == 0 for item in clip):
        remark += f" The voices are swapped; in the best order, SI-SDR is {_mean(clip, 'si_sdr_best'):.2f} dB."
    return Example(clip[0].clip.key, remark, columns)


def _facts(item: Item) -> list[str]:
    shown = (name for name in RANKED if name in item.scores)
    lines = [", ".join(f"{COLUMNS[name].title} {item.scores[name]:.{COLUMNS[name].decimals}f}" for name in shown)]
    if item.votes:
        lines.append(
            "Votes for this assignment: " + ", ".join(f"{name} {odds:+.1f}" for name, odds in item.votes.items())
        )
    if "cer" in item.scores:
        lines += [f"Said: {item.ref_text}", f"Heard: {item.hyp_text}"]
    return [*lines, item.problems] if item.problems else lines
