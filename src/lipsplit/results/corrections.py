"""Following an edited turns file: what it changed is moved, and everything else is left as it was.

Times alone do not say which of two voices at once is meant. So each line is traced back to the turn that it was made
from, and takes that turn's sound.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lipsplit.associate.assignment import NOBODY
from lipsplit.errors import InputError
from lipsplit.results.diarization import Diarization, Mask, Owners, Speaker
from lipsplit.results.edits import NEW_VOICE
from lipsplit.results.names import LABEL, match_key
from lipsplit.results.tracks import turn_of
from lipsplit.results.turn_files import Line
from lipsplit.timeline import Span, spans_of
from lipsplit.types import FRAME_RATE

# What speaks for a line having been made from a turn, on top of their intersection over union.
SAME_EDGE, SAME_PLACE_IN_A_TIE, SAME_NAME = 1.0, 0.3, 0.15
FRINGE_FRAMES = 12  # Breaths and the ends of words lie this far outside a turn, and move with it.
CONTEXT_FRAMES = 2 * FRAME_RATE
UNCLAIMED = -2


@dataclass(frozen=True)
class _Entry:
    """A turn, or a line of the file, in frames."""

    owner: int
    start: int
    stop: int
    confidence: float | None

    @property
    def frames(self) -> slice:
        return slice(self.start, self.stop)


def turn_lines(diarization: Diarization) -> list[Line]:
    """The lines of a turns file."""
    return [
        Line(diarization.stems[turn.owner], *diarization.times((turn.start, turn.stop)), turn.confidence)
        for turn in _turns(diarization)
    ]


def follow_turns(diarization: Diarization, lines: Sequence[Line]) -> Diarization:
    """Speech goes to whoever's line has it, or else to nobody. A new name names a speaker, or adds one."""
    turns = _turns(diarization)
    widened, entries = _entries(diarization, lines)
    heirs, unmet = _trace(turns, entries, diarization.frames)
    diarization, numbers = _settle_names(diarization, widened, heirs, {entry.owner for entry in entries})

    listed: dict[int, Mask] = defaultdict(lambda: np.zeros(diarization.frames, bool))
    for entry in entries:
        listed[numbers[entry.owner]][entry.frames] = True
    owners, talking = diarization.owners.copy(), diarization.talking.copy()
    for owner, claimed in heirs.items():
        heir = claimed.copy()
        for provisional, number in numbers.items():
            heir[claimed == provisional] = number
        owners = np.where(diarization.owners == owner, _with_fringes(heir, owner), owners)
    edited = diarization.edited | (owners != diarization.owners)

    for entry, start, stop in unmet:
        owner, frames = numbers[entry.owner], slice(start, stop)
        if (stream := _spare_stream(owners, talking, listed, owner, (start, stop))) is not None:
            owners[stream, frames] = owner
            talking[stream, frames] = edited[stream, frames] = True
    return replace(diarization, owners=owners, talking=talking, edited=edited)


def _turns(diarization: Diarization) -> list[_Entry]:
    """By their start. Those that start together keep the order of their sounds, whoever has been given them."""
    ranked = []
    for owner in diarization.speakers:
        confidence = diarization.confidence_of(owner) if diarization.assigned else None
        for start, stop in diarization.turns(owner):
            stream = ((diarization.owners[:, start] == owner) & diarization.talking[:, start]).argmax()
            first_owner = int(diarization.first_owners[stream, start])
            turn = _Entry(owner, start, stop, turn_of(diarization, (start, stop), confidence).confidence)
            ranked.append(((start, first_owner == NOBODY, first_owner, stream), turn))
    return [turn for _, turn in sorted(ranked, key=lambda pair: pair[0])]


def _entries(diarization: Diarization, lines: Sequence[Line]) -> tuple[Diarization, list[_Entry]]:
    """The lines in frames, and the diarization with a provisional speaker for each name that it does not know."""
    owners: dict[str, int] = {}
    for who in dict.fromkeys(line.speaker for line in lines):
        if diarization.find(who) is None and NEW_VOICE.fullmatch(match_key(who)):
            diarization, _ = diarization.with_new_voice(match_key(who))
        elif diarization.find(who) is None and not LABEL.fullmatch(who):
            diarization, owner = diarization.with_new_voice("")
            diarization = diarization.with_speaker(owner, Speaker("").called(who))
        owners[who] = diarization.owner_of(who)
    if (latest := max(line.start for line in lines)) > diarization.seconds:
        raise InputError(f"has a turn at {latest:g} s, but the recording lasts {diarization.seconds:g} s")
    entries = [_Entry(owners[x.speaker], *diarization.span(x.start, x.end), x.confidence) for x in lines]
    return diarization, [entry for entry in entries if entry.stop > entry.start]


def _trace(
    turns: Sequence[_Entry], lines: Sequence[_Entry], frames: int
) -> tuple[dict[int, Owners], list[tuple[_Entry, int, int]]]:
    """Lets the lines claim the frames of the turns, the likeliest pairs first and each frame once.

    Returns:
        For each owner of turns, (frames,): whose line claimed each frame of them, `NOBODY` if none did, and
        `UNCLAIMED` outside them. And the stretches of lines that found nothing to claim.
    """
    heirs = {turn.owner: np.full(frames, UNCLAIMED, np.int16) for turn in turns}
    wanting = [np.ones(line.stop - line.start, bool) for line in lines]
    for _, index, turn in sorted(_likenesses(turns, lines), key=lambda pair: -pair[0]):
        line = lines[index]
        start, stop = max(line.start, turn.start), min(line.stop, turn.stop)
        heir, wants = heirs[turn.owner][start:stop], wanting[index][start - line.start : stop - line.start]
        claimed = wants & (heir == UNCLAIMED)
        heir[claimed], wants[claimed] = line.owner, False
    for turn in turns:
        heir = heirs[turn.owner][turn.frames]
        heir[heir == UNCLAIMED] = NOBODY
    unmet = [
        (line, line.start + start, line.start + stop)
        for line, wants in zip(lines, wanting, strict=True)
        for start, stop in spans_of(wants)
    ]
    return heirs, unmet


def _likenesses(turns: Sequence[_Entry], lines: Sequence[_Entry]) -> Iterator[tuple[float, int, _Entry]]:
    """(score, index of the line, turn) for each line and turn that overlap."""
    starts, stops = np.array([[turn.start, turn.stop] for turn in turns]).reshape(-1, 2).T
    tied = _pair_ties(turns, lines)
    for index, line in enumerate(lines):
        for place in np.flatnonzero((starts < line.stop) & (stops > line.start)).tolist():
            turn = turns[place]
            shared = min(line.stop, turn.stop) - max(line.start, turn.start)
            score = shared / (max(line.stop, turn.stop) - min(line.start, turn.start))
            score += SAME_EDGE * ((line.start == turn.start) + (line.stop == turn.stop))
            score += SAME_PLACE_IN_A_TIE * (tied.get(index) is turn) + SAME_NAME * (line.owner == turn.owner)
            yield score, index, turn


def _pair_ties(turns: Sequence[_Entry], lines: Sequence[_Entry]) -> dict[int, _Entry]:
    """Turns with the very same times are told apart by their confidences, or else by their order in the file."""
    groups: dict[Span, tuple[list[_Entry], list[int]]] = defaultdict(lambda: ([], []))
    for turn in turns:
        groups[turn.start, turn.stop][0].append(turn)
    for index, line in enumerate(lines):
        groups[line.start, line.stop][1].append(index)

    def as_written(entry: _Entry) -> str:
        return f"{entry.confidence or 0:.3f}"

    pairs: dict[int, _Entry] = {}
    for tied, indices in groups.values():
        if len(tied) == len(indices) > 1:
            if sorted(map(as_written, tied)) == sorted(as_written(lines[index]) for index in indices):
                tied.sort(key=as_written)
                indices.sort(key=lambda index: as_written(lines[index]))
            pairs |= zip(indices, tied, strict=True)
    return pairs


def _settle_names(
    diarization: Diarization, widened: Diarization, heirs: dict[int, Owners], in_file: set[int]
) -> tuple[Diarization, dict[int, int]]:
    """A new name is that of the speaker whose turns it took, if the file has no more of them; else a new voice's.

    Returns the diarization with those speakers, and their numbers by those in `widened`.
    """
    numbers = {owner: owner for owner in diarization.speakers}
    replaceable = set(heirs) - in_file - {NOBODY}
    newcomers = {owner: speaker for owner, speaker in widened.speakers.items() if owner not in numbers}
    for provisional, speaker in sorted(newcomers.items(), key=lambda pair: not pair[1].label):
        taken = +Counter({owner: int((heirs[owner] == provisional).sum()) for owner in sorted(replaceable)})
        if taken and not speaker.label:
            owner = taken.most_common(1)[0][0]
            replaceable.remove(owner)
        else:
            diarization, owner = diarization.with_new_voice(speaker.label or None)
        diarization = diarization.with_speaker(owner, diarization.speakers[owner].called(speaker.name or ""))
        numbers[provisional] = owner
    return diarization, numbers


def _with_fringes(heir: Owners, owner: int) -> Owners:
    """(frames,): the new owner of all that was `owner`'s.

    What lay just outside a turn goes with the nearest frame of it, and so does everything if no turn stays.
    """
    frames, inside = np.arange(len(heir)), np.flatnonzero(heir != UNCLAIMED)
    nearest = inside[np.searchsorted((inside[1:] + inside[:-1]) / 2, frames)]
    follows = (np.abs(nearest - frames) <= FRINGE_FRAMES) | (owner not in heir)
    return np.where(follows, heir[nearest], np.int16(owner))


def _spare_stream(owners: Owners, talking: Mask, listed: dict[int, Mask], owner: int, span: Span) -> int | None:
    """The stream to give to a line that was not made from a turn, if one can be had without silencing anyone.

    That is one whose owner has no line there, or has the other stream as well. The best is heard when this speaker's
    lines say so, and not when its present owner's do.
    """
    frames, nearby = slice(*span), slice(max(span[0] - CONTEXT_FRAMES, 0), span[1] + CONTEXT_FRAMES)
    own = owners[:, frames] == owner  # (streams, frames of the span)
    if (own & talking[:, frames]).any(0).mean() > 0.5:
        return None
    fits = {}
    for stream, holders in enumerate(owners[:, frames]):
        needed = np.zeros(len(holders), bool)
        fit = np.sum(talking[stream, nearby] & listed[owner][nearby] & (owners[stream, nearby] != owner))
        for holder in set(holders.tolist()) - {owner}:
            only_stream = (owners[:, frames] == holder).sum(0) == 1
            needed |= (holders == holder) & listed[holder][frames] & only_stream
            fit -= np.sum(talking[stream, nearby] & listed[holder][nearby] & (owners[stream, nearby] == holder))
        if not needed.any():
            fits[stream] = fit, own[stream].sum(), -talking[stream, frames].sum()
    return max(fits, key=fits.__getitem__, default=None)
