"""Where a recording's sound and frames come from."""

from dataclasses import dataclass

from lipsplit.media.audio import check_sound, read_sound
from lipsplit.media.container import Source, open_container, source_name, video_stream
from lipsplit.media.video import VideoFrames, check_picture
from lipsplit.types import FrameSource, Sound


@dataclass(frozen=True)
class Recording:
    """Sound and picture on one timeline, both read a span at a time. An audio file has no picture."""

    name: str
    sound: Sound
    picture: FrameSource | None


def check_recording(source: Source) -> bool:
    """Refuses what the headers alone show to be unusable. Says whether there is a picture."""
    with open_container(source) as container:
        check_sound(container, source_name(source))
        if (stream := video_stream(container)) is not None:
            check_picture(stream, source_name(source))
        return stream is not None


def open_recording(source: Source) -> Recording:
    picture = VideoFrames(source) if check_recording(source) else None
    return Recording(source_name(source), read_sound(source), picture)
