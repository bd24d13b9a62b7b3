"""Where a recording's sound and frames come from."""

from dataclasses import dataclass

from lipsplit.media.audio import check_sound, read_sound
from lipsplit.media.container import Source, open_container, source_name, video_stream
from lipsplit.media.selection import WHOLE, Selection
from lipsplit.media.video import VideoFrames, check_picture
from lipsplit.types import FrameSource, Sound


@dataclass(frozen=True)
class Recording:
    """Sound and picture on one timeline, both read a span at a time.

    An audio file has no picture, and a recording that was built from arrays has no source either.
    """

    sound: Sound
    picture: FrameSource | None = None
    source: Source | None = None
    selection: Selection = WHOLE

    @property
    def name(self) -> str:
        return "<clip>" if self.source is None else source_name(self.source)


def check_recording(source: Source, selection: Selection = WHOLE) -> bool:
    """Refuses what the headers alone show to be unusable. Says whether there is a picture."""
    with open_container(source) as container:
        check_sound(container, source_name(source), selection)
        if (stream := video_stream(container)) is not None:
            check_picture(stream, source_name(source))
        return stream is not None


def open_recording(source: Source, selection: Selection = WHOLE) -> Recording:
    picture = VideoFrames(source, selection.start) if check_recording(source, selection) else None
    return Recording(read_sound(source, selection), picture, source, selection)
