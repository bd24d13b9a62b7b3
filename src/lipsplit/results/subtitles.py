"""Words as SubRip subtitles for each person, as WebVTT for everyone, and as a plain transcript."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lipsplit.results.tracks import Voice, Word

VTT_FILE, TRANSCRIPT_FILE = "subtitles.vtt", "transcript.txt"
LINE_CHARACTERS, LINES_A_CUE = 42, 2
SHORTEST_CUE_SECONDS, LONGEST_CUE_SECONDS = 1.0, 7.0
CUE_PAUSE_SECONDS, PARAGRAPH_PAUSE_SECONDS = 0.8, 2.0
SENTENCE_ENDS = (".", "?", "!", "\N{IDEOGRAPHIC FULL STOP}", "\N{FULLWIDTH QUESTION MARK}")


@dataclass(frozen=True)
class Cue:
    """One subtitle."""

    start: float
    end: float
    text: str
    track: Voice

    @property
    def speaker(self) -> str:
        return self.track.name or self.track.label


def subtitle_files(tracks: Sequence[Voice], seconds: float) -> dict[str, str]:
    """The text of each file, by its name."""
    own = {track: list(_cues(track, seconds)) for track in tracks}
    everyone = sorted((cue for cues in own.values() for cue in cues), key=lambda cue: cue.start)
    files = {f"{track.stem}.srt": _srt(cues) for track, cues in own.items()}
    return files | {VTT_FILE: _vtt(everyone), TRANSCRIPT_FILE: _transcript(everyone)}


def _cues(track: Voice, seconds: float) -> Iterator[Cue]:
    """A short cue stays up long enough to be read, unless the person's next one is due."""
    groups: list[list[Word]] = []
    for word in track.words:
        if not groups or _starts_a_cue(word, groups[-1]):
            groups.append([])
        groups[-1].append(word)
    next_starts = [group[0].start for group in groups[1:]] + [seconds]
    for words, limit in zip(groups, next_starts, strict=False):
        end = min(max(words[-1].end, words[0].start + SHORTEST_CUE_SECONDS), limit)
        yield Cue(words[0].start, end, _text(words), track)


def _starts_a_cue(word: Word, cue: Sequence[Word]) -> bool:
    if word.start <= cue[0].start:
        return False
    return (
        word.start - cue[-1].end > CUE_PAUSE_SECONDS
        or word.end - cue[0].start > LONGEST_CUE_SECONDS
        or len(textwrap.wrap(_text([*cue, word]), LINE_CHARACTERS)) > LINES_A_CUE
        or (cue[-1].text.endswith(SENTENCE_ENDS) and word.start - cue[0].start > SHORTEST_CUE_SECONDS)
    )


def _text(words: Sequence[Word]) -> str:
    return " ".join("".join(word.text for word in words).split())


def _srt(cues: Sequence[Cue]) -> str:
    return "".join(
        f"{number}\n{_clock(cue.start, ',')} --> {_clock(cue.end, ',')}\n"
        f"{textwrap.fill(cue.text.replace('-->', '->'), LINE_CHARACTERS)}\n\n"
        for number, cue in enumerate(cues, 1)
    )


def _vtt(cues: Sequence[Cue]) -> str:
    """Players do not show a voice tag, so the name is in the text as well."""
    blocks = ["WEBVTT\n"]
    for cue in cues:
        name, text = (html.escape(x, quote=False) for x in (cue.speaker, textwrap.fill(cue.text, LINE_CHARACTERS)))
        blocks.append(f"{_clock(cue.start, '.')} --> {_clock(cue.end, '.')}\n<v {name}>{name}: {text}\n")
    return "\n".join(blocks)


def _transcript(cues: Sequence[Cue]) -> str:
    """A paragraph runs on while its speaker does, so that an interruption does not cut a sentence in two."""
    paragraphs: list[list[Cue]] = []
    latest: dict[Voice, list[Cue]] = {}
    for cue in cues:
        own = latest.get(cue.track)
        if (
            own is None
            or cue.start - own[-1].end > PARAGRAPH_PAUSE_SECONDS
            or (own is not paragraphs[-1] and own[-1].text.endswith(SENTENCE_ENDS))
        ):
            own = latest[cue.track] = []
            paragraphs.append(own)
        own.append(cue)
    return "\n".join(
        f"[{_clock(own[0].start, '.')[:-4]}] {own[0].speaker}: {' '.join(cue.text for cue in own)}\n"
        for own in paragraphs
    )


def _clock(seconds: float, decimal_mark: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal_mark}{milliseconds:03}"
