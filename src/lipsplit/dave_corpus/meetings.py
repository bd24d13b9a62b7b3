"""AliMeeting, MISP and AISHELL-4 as one type: recordings on one clock, and who talks when in each."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lipsplit.dave_corpus.textgrid import read_textgrid
from lipsplit.errors import InputError

AUDIO_SUFFIXES = (".wav", ".flac")
MISP_TIER = "内容层"
TAGS = re.compile(r"<[^<>]*>|[`&*\s]")
OTHER_VOICE_TAGS = ("<其他说话人>", "<OVERLAP>")


class Microphone(NamedTuple):
    """A recording and its TextGrid. A headset has its `speaker`; an array has a tier for each, after a `prefix`."""

    audio: Path
    grid: Path
    speaker: str | None = None
    prefix: str = ""
    tier: str | None = None


class Meeting(NamedTuple):
    corpus: str
    name: str
    microphones: list[Microphone]


class MeetingTurn(NamedTuple):
    """One speaker's turn, in seconds. `alone` says that nobody else is marked as talking."""

    audio: Path
    speaker: str
    start: float
    stop: float
    alone: bool


type Microphones = Iterator[tuple[str, Microphone]]  # Each with its meeting's name.


def list_meetings(corpus: str, root: Path) -> list[Meeting]:
    """Files are matched by name, so the folders between `root` and them do not matter."""
    found = files_below(root)
    grids = {path.stem: path for path in found if path.suffix.lower() == ".textgrid"}
    audio = {path.stem: path for path in found if path.suffix.lower() in AUDIO_SUFFIXES}
    read, example, where = CORPORA[corpus]
    microphones = defaultdict(list)
    for name, microphone in read(grids, audio):
        microphones[name].append(microphone)
    if not microphones:
        raise InputError(
            f"{root}: has no {corpus} files such as {example}. Get it {where}, "
            f"pass corpus.meetings.{corpus}=FOLDER, or leave it out with corpus.meetings.{corpus}=null"
        )
    return [
        Meeting(corpus, name, sorted(microphones[name], key=lambda microphone: microphone.grid.name))
        for name in sorted(microphones)
    ]


def files_below(root: Path) -> list[Path]:
    """Sorted, through linked folders too, and without hidden files."""
    found, seen = [], set()
    for folder, folders, names in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        visible = (name for name in sorted(folders) if not name.startswith((".", "__MACOSX")))
        folders[:] = [name for name in visible if os.path.realpath(Path(folder, name)) not in seen]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found)


def read_turns(meeting: Meeting) -> list[MeetingTurn]:
    """Headsets hear the other talkers too, so a turn is alone only if it is so on every microphone."""
    spoken = []
    for microphone in meeting.microphones:
        intervals = read_textgrid(microphone.grid)
        if (
            microphone.tier
            and intervals
            and not (intervals := [found for found in intervals if found.tier == microphone.tier])
        ):
            raise InputError(f"{microphone.grid}: has no tier called {microphone.tier}")
        for interval in intervals:
            if TAGS.sub("", interval.text) and 0 <= interval.start < interval.stop:
                speaker = microphone.speaker or microphone.prefix + interval.tier.rpartition("_")[2]
                alone = not any(tag in interval.text for tag in OTHER_VOICE_TAGS)
                spoken.append(
                    MeetingTurn(microphone.audio, f"{meeting.corpus}/{speaker}", interval.start, interval.stop, alone)
                )
    spoken.sort(key=lambda turn: (turn.start, turn.speaker))
    crossed, running = set[MeetingTurn](), list[MeetingTurn]()
    for turn in spoken:
        running = [other for other in running if other.stop > turn.start]
        if others := [other for other in running if other.speaker != turn.speaker]:
            crossed.update(others, [turn])
        running.append(turn)
    return [turn._replace(alone=turn.alone and turn not in crossed) for turn in spoken]


def _alimeeting(grids: dict[str, Path], audio: dict[str, Path]) -> Microphones:
    """The array is read only for a meeting that has no headsets, as it holds the same speech."""
    near = {stem: match for stem in grids if (match := re.fullmatch(r"(R\d+_M\d+)_\w*?(SPK\d+)", stem))}
    yield from (
        (match[1], Microphone(_audio(audio, grids[stem]), grids[stem], match[2])) for stem, match in near.items()
    )
    arrays = {match[1]: path for stem, path in audio.items() if (match := re.fullmatch(r"(R\d+_M\d+)_MS\d+", stem))}
    for stem in grids.keys() - {match[1] for match in near.values()}:
        if re.fullmatch(r"R\d+_M\d+", stem):
            yield stem, Microphone(arrays.get(stem) or _audio(audio, grids[stem]), grids[stem])


def _misp(grids: dict[str, Path], audio: dict[str, Path]) -> Microphones:
    """The headsets of MISP 2021 and of MISP-Meeting, which number their speakers separately."""
    for stem, grid in grids.items():
        if match := re.fullmatch(r"(\w+)_(Near)_(\d+)", stem) or re.fullmatch(r"(\w+)-(F8N)-(\d+)", stem):
            yield match[1], Microphone(_audio(audio, grid), grid, f"{match[2]}{match[3]}", tier=MISP_TIER)


def _aishell4(grids: dict[str, Path], audio: dict[str, Path]) -> Microphones:
    """A tier's name means nothing outside its meeting."""
    for stem, grid in grids.items():
        if re.search(r"R\d+S\d+C\d+$", stem):
            yield stem, Microphone(_audio(audio, grid), grid, prefix=f"{stem}/")


def _audio(audio: dict[str, Path], grid: Path) -> Path:
    """One that is missing is reported when it is read."""
    return audio.get(grid.stem, grid.with_suffix(".wav"))


CORPORA: dict[str, tuple[Callable[[dict[str, Path], dict[str, Path]], Microphones], str, str]] = {
    "alimeeting": (_alimeeting, "R0003_M0046_F_SPK0093.TextGrid", "from OpenSLR (number 119)"),
    "misp": (_misp, "R01_S000001_C07_I0_Near_000.TextGrid or A213-F8N-219.TextGrid", "from the MISP challenge"),
    "aishell4": (_aishell4, "20200622_M_R002S07C01.TextGrid", "from OpenSLR (number 111)"),
}
