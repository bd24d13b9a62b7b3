"""Players for a notebook."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path

import numpy as np
import soundfile

from lipsplit.media.recording import Recording
from lipsplit.results.tracks import Voice
from lipsplit.types import SAMPLE_RATE, Sound

LONGEST_SECONDS = 60  # The sound is stored in the notebook.


def players_html(recording: Recording, tracks: Sequence[Voice], warnings: Sequence[str]) -> str:
    """A table with the mixture and each track."""
    seconds = len(recording.sound) / SAMPLE_RATE
    rows = [_row("mixture", f"{seconds:.1f} s", _player(recording.sound))]
    for track in tracks:
        rows.append(_row(track.name or track.label, track.summary, "" if track.silent else _player(track.sound)))
    notes = list(warnings)
    if seconds > LONGEST_SECONDS:
        notes.append(f"The players hold the first {LONGEST_SECONDS} s. save() writes all of it.")
    paragraphs = "".join(f"<p>{escape(note)}</p>" for note in notes)
    return f"<table><caption>{escape(Path(recording.name).name)}</caption>{''.join(rows)}</table>{paragraphs}"


def _row(who: str, facts: str, player: str) -> str:
    return f"<tr><th>{escape(who)}</th><td>{facts}</td><td>{player}</td></tr>"


def _player(sound: Sound) -> str:
    wave, file = sound[: LONGEST_SECONDS * SAMPLE_RATE], io.BytesIO()
    soundfile.write(file, wave / np.abs(wave).max(initial=1), SAMPLE_RATE, "PCM_16", format="FLAC")
    return f'<audio controls src="data:audio/flac;base64,{base64.b64encode(file.getvalue()).decode()}"></audio>'
