"""The edits that the page makes. `page/edits.js` previews them by the same rules."""

import re
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat

from lipsplit.associate.assignment import NOBODY
from lipsplit.errors import InputError
from lipsplit.results.diarization import Diarization
from lipsplit.settings import Settings

NEW_VOICE = re.compile(r"voice\d+")


class Edit(Settings):
    """One correction. `speaker` is a label, and so is `to` but in "rename", where it is the name.

    "give" hands the speaker's sound from `start` to `end` to `to`, who may be a new voice, or the speaker, to confirm
    it. "exchange" does that both ways. "join" makes the speaker a part of `to` throughout.
    """

    kind: Literal["give", "exchange", "join", "rename"]
    speaker: str
    to: str
    start: NonNegativeFloat = 0.0
    end: NonNegativeFloat | None = None


def apply_edit(diarization: Diarization, edit: Edit) -> Diarization:
    speaker = diarization.owner_of(edit.speaker)
    if edit.kind == "rename":
        return diarization.with_speaker(speaker, diarization.speakers[speaker].called(edit.to))
    if edit.kind == "give" and NEW_VOICE.fullmatch(edit.to) and diarization.find(edit.to) is None:
        diarization, _ = diarization.with_new_voice(edit.to)
    to = diarization.owner_of(edit.to)
    if edit.kind == "join":
        return _joined(diarization, speaker, to)

    span = slice(*diarization.span(edit.start, diarization.seconds if edit.end is None else edit.end))
    owners, edited = diarization.owners.copy(), diarization.edited.copy()
    moves = {speaker: to, to: speaker} if edit.kind == "exchange" else {speaker: to}
    for giver, taker in moves.items():
        moved = diarization.owners[:, span] == giver  # (streams, frames of the span)
        owners[:, span][moved] = taker
        edited[:, span] |= moved
    return replace(diarization, owners=owners, edited=edited)


def _joined(diarization: Diarization, speaker: int, to: int) -> Diarization:
    """Confidences stay, as joining two people says nothing of whether any stretch is theirs."""
    if speaker in (to, NOBODY):
        raise InputError(f"cannot join {diarization.stems[speaker]} to {diarization.stems[to]}")
    speakers = dict(diarization.speakers)
    gone, kept = speakers.pop(speaker), speakers[to]
    if to != NOBODY:
        named = kept if kept.name else gone
        speakers[to] = replace(
            kept,
            name=named.name,
            given=named.given,
            seen=sorted([*kept.seen, *gone.seen], key=lambda appearance: appearance.start),
            boxes=[*kept.boxes, *gone.boxes],
            lips_move=kept.lips_move or gone.lips_move,
            votes={name: round(value + gone.votes.get(name, 0), 3) for name, value in kept.votes.items()},
        )
    owners = np.where(diarization.owners == speaker, np.int16(to), diarization.owners)
    return replace(diarization, speakers=speakers, owners=owners)
