"""Which of a file's audio streams are listened to, and the sound that they make together."""

import logging
import re
from dataclasses import replace

import av
from av.container import InputContainer
from av.stream import Disposition

from lipsplit.errors import InputError
from lipsplit.media.container import (
    MAX_SECONDS,
    Source,
    audio_stream,
    can_decode,
    check_length,
    clock_may_jump,
    format_name,
    open_container,
    source_name,
)
from lipsplit.media.decode import decode_streams
from lipsplit.media.demux import read_timeline
from lipsplit.media.downmix import MonoSound, mix_down
from lipsplit.media.selection import WHOLE, Selection
from lipsplit.types import SAMPLE_RATE

ALTERNATIVES = {
    Disposition.comment: "is a commentary",
    Disposition.dub: "is a dub",
    Disposition.visual_impaired | Disposition.descriptions: "is an audio description",
    Disposition.hearing_impaired: "is a mix for the hard of hearing",
    Disposition.karaoke | Disposition.clean_effects: "is a mix without the voices",
}
ALTERNATIVE_TITLES = re.compile(r"commentary|audio description|descriptive|\bdub(bed)?\b", re.IGNORECASE)

log = logging.getLogger(__name__)


def check_sound(container: InputContainer, source: Source, selection: Selection) -> av.AudioStream:
    """The selected stream or the one that a player would choose, unless the headers show that it cannot be used."""
    name = source_name(source)
    if (stream := audio_stream(container)) is None:
        raise InputError(f"{name}: has no audio stream, so there is nothing to separate")
    if selection.audio_stream is not None:
        if selection.audio_stream > (count := len(container.streams.audio)):
            raise InputError(f"{name}: has no audio stream {selection.audio_stream}, only {count}")
        stream = container.streams.audio[selection.audio_stream - 1]
    if not can_decode(stream):
        raise InputError(f"{name}: its audio is damaged, or in a codec that cannot be decoded")
    if (selection.channel or 1) > stream.cctx.channels:
        raise InputError(f"{name}: has no channel {selection.channel}, only {stream.cctx.channels}")
    seconds = (container.duration or 0) / av.time_base
    # A clock that jumps ahead makes a short recording look long.
    if seconds > MAX_SECONDS and (clock_may_jump(container) or format_name(container) == "matroska"):
        seconds = read_timeline(source).end
    check_length(min(seconds, selection.stop) - selection.start, name)
    return stream


def read_sound(source: Source, selection: Selection = WHOLE) -> MonoSound:
    """At 16 kHz, from the start of the file's earliest stream to the end of its last, silent where it has none."""
    timeline = read_timeline(source)
    with open_container(source) as container:
        main = check_sound(container, source, selection)
        numbers = {stream: number for number, stream in enumerate(container.streams.audio, 1)}
        chosen = selection.audio_stream or selection.channel
        others = [stream for stream in numbers if stream is not main and stream.index in timeline.parts[0].sounds]
        reasons = {numbers[stream]: _why_alternative(container, stream, main) for stream in others if not chosen}
        candidates = [numbers[main], *(number for number, reason in reasons.items() if not reason)]
    streams = decode_streams(source, candidates, selection, SAMPLE_RATE)
    sound = mix_down(streams, selection.channel)

    reasons |= dict.fromkeys(candidates, "adds no speech of its own")
    warnings = [*timeline.warnings]
    warnings += [
        f"audio stream {number} {reason}, and is left out"
        for number, reason in sorted(reasons.items())
        if number not in sound.streams
    ]
    if damaged := sum(stream.damaged_packets for stream in streams if stream.number in sound.streams):
        warnings.append(f"has damaged sound: {damaged} of its packets could not be decoded, and are silence")
    if len(reasons) > 1:
        used = " and ".join(map(str, sound.streams))
        log.info("%s: listening to audio stream%s %s", source_name(source), "s" * (len(sound.streams) > 1), used)
    for level, messages in (logging.INFO, sound.notes), (logging.WARNING, warnings):
        for message in messages:
            log.log(level, "%s: %s", source_name(source), message)
    return replace(sound, warnings=warnings)


def _why_alternative(container: InputContainer, stream: av.AudioStream, main: av.AudioStream) -> str | None:
    """What its labels say against hearing a stream together with the main one."""
    if not can_decode(stream):
        return "cannot be decoded"
    for dispositions, reason in ALTERNATIVES.items():
        if stream.disposition & dispositions & ~main.disposition:
            return reason
    languages = {(each.language or "und").casefold() for each in (stream, main)} - {"und", "mul", "mis", "zxx"}
    if len(languages) > 1:
        return f"is in another language ({stream.language})"
    if ALTERNATIVE_TITLES.search(title := stream.metadata.get("title") or stream.metadata.get("handler_name", "")):
        return f"is called {title!r}"
    programmes = [{each.index for each in programme.streams} for programme in container.programs]
    if programmes and not any({stream.index, main.index} <= programme for programme in programmes):
        return "belongs to another programme"
    return None
