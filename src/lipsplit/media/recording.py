"""Where a recording's sound and frames come from."""

from dataclasses import dataclass

from lipsplit.media.audio import read_sound
from lipsplit.media.container import Source, open_container, source_name, video_stream
from lipsplit.media.video import VideoFrames, check_picture
from lipsplit.types import FrameSource, Sound


@dataclass(frozen=True)
class Recording:
    """Sound and picture on one timeline, both read a span at a time. An audio file has no picture."""

    name: str
    sound: Sound
    picture: FrameSource | None


def open_recording(source: Source) -> Recording:
    name = source_name(source)
    with open_container(source) as container:
        if (stream := video_stream(container)) is not None:
            check_picture(stream, name)
    return Recording(name, read_sound(source), None if stream is None else VideoFrames(source))
