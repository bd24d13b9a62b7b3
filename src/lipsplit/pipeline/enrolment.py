"""Reading the sample of a voice that a user gives a name."""

import numpy as np

from lipsplit.associate.activity import frame_power
from lipsplit.errors import InputError
from lipsplit.media.audio import read_sound
from lipsplit.media.container import Source, source_name
from lipsplit.media.selection import Selection
from lipsplit.timeline import around
from lipsplit.types import FRAME_RATE, SAMPLES_PER_FRAME, Floats

LISTEN_SECONDS, KEPT_SECONDS = 120, 30
PAUSE_POWER = 1e-3


def read_enrolment(source: Source) -> Floats:
    """The first speech in the file, without its pauses."""
    wave = read_sound(source, Selection(end=LISTEN_SECONDS))[:]
    power = around(frame_power(wave)[0], 3).max(-1)
    speech = power > PAUSE_POWER * power.max()
    if speech.sum() < FRAME_RATE:
        raise InputError(f"{source_name(source)}: has under a second of sound, which is too little to know a voice by")
    return wave[np.repeat(speech, SAMPLES_PER_FRAME)[: len(wave)]][: KEPT_SECONDS * FRAME_RATE * SAMPLES_PER_FRAME]
