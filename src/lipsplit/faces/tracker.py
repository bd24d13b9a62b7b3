"""Following faces from frame to frame. The mesh follows them; the detector only looks for new ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, islice

import numpy as np

from lipsplit.faces.appearance import differs_by_light, head_distance, portrait, portrait_distance
from lipsplit.faces.detector import FaceDetector, tile_views, whole_view
from lipsplit.faces.mesh import FaceMesh, Fit
from lipsplit.faces.tflite import Region
from lipsplit.progress import Progress, no_progress
from lipsplit.types import FRAME_RATE, FaceTrack, Floats, FrameSource, Image

SEARCH_EVERY_FRAMES = 5
SEARCH_TILES_EVERY_FRAMES = 25
# A cut changes a face's portrait by this much at least, and by several times what it has been changing by.
CUT_DISTANCE, CUT_OVER_USUAL = 7.0, 2.5
SAME_HEAD = 8.0
MAX_FACES_AT_ONCE = 16
MOST_VIEWS = 8


@dataclass(frozen=True)
class Sighting:
    """One unbroken appearance of a face.

    Attributes:
        views: Portraits, each the mean of a second or more, so that a head that turns is known from each side.
        confirmed: In what share of the searches the detector agreed that this is a face.
    """

    track: FaceTrack
    views: Floats
    confirmed: float
    ends_at_cut: bool = False

    @cached_property
    def portrait(self) -> Floats:
        return self.views.mean(0)


class _FollowedFace:
    def __init__(self, start: int, fit: Fit, look: Floats) -> None:
        self.start, self.fit, self.look = start, fit, look
        self.landmarks: list[Floats] = []
        self.quality: list[float] = []
        self.views: list[Floats] = []
        self.view_frames, self.look_sum = FRAME_RATE, np.zeros_like(look)
        self.searches = self.confirmations = 1
        self.usual_change, self.cut = CUT_DISTANCE / 2, False

    def record(self) -> None:
        self.landmarks.append(self.fit.landmarks)
        self.quality.append(self.fit.presence)
        self.look_sum += self.look
        if len(self.quality) % self.view_frames == 0:
            self.views.append(self.look_sum / np.float32(self.view_frames))
            self.look_sum = np.zeros_like(self.look)
        if len(self.views) == MOST_VIEWS:
            self.views = [(first + second) / 2 for first, second in batched(self.views, 2, strict=True)]
            self.view_frames *= 2

    def finish(self, source: FrameSource) -> Sighting:
        track = FaceTrack(np.stack(self.landmarks), np.array(self.quality, np.float32), self.start, source)
        rest = len(self.quality) % self.view_frames
        if rest >= self.view_frames / 2 or not self.views:
            self.views.append(self.look_sum / np.float32(rest))
        return Sighting(track, np.stack(self.views), self.confirmations / self.searches, self.cut)


class FaceTracker:
    def __init__(self) -> None:
        self._detector, self._mesh = FaceDetector(), FaceMesh()

    def track(
        self,
        source: FrameSource,
        frames: int | None = None,
        progress: Progress = no_progress,
        warn: Callable[[str], None] | None = None,
    ) -> list[Sighting]:
        """Every unbroken appearance of a face in the first `frames` frames, or in all, in order of time."""
        sightings: list[Sighting] = []
        faces: list[_FollowedFace] = []
        previous, search_due, tiles_due, most_faces = None, 0, 0, 0
        for index, image in enumerate(islice(source.frames(), frames)):
            if image is not previous:
                followed: list[_FollowedFace] = []
                for face in faces:
                    if self._follow(face, image) and not _is_among(face.fit.region, followed):
                        followed.append(face)
                    else:
                        sightings.append(face.finish(source))
                        search_due = tiles_due = index
                faces = followed
                if index >= search_due:
                    regions = self._search(image, faces, in_tiles=index >= tiles_due)
                    most_faces = max(most_faces, len(regions))
                    faces += self._new_faces(image, index, regions, faces)
                    search_due = index + SEARCH_EVERY_FRAMES
                    tiles_due = index + SEARCH_TILES_EVERY_FRAMES if index >= tiles_due else tiles_due
            for face in faces:
                face.record()
            previous = image
            progress("Following faces", index + 1, frames or 0)
        if warn and most_faces > MAX_FACES_AT_ONCE:
            warn(
                f"{most_faces} faces are seen at once, and only {MAX_FACES_AT_ONCE} are followed; "
                f"the speech of the other {most_faces - MAX_FACES_AT_ONCE} goes to other.wav"
            )
        sightings += [face.finish(source) for face in faces]
        return sorted(sightings, key=lambda sighting: sighting.track.start)

    def track_one(self, source: FrameSource, frames: int | None = None) -> FaceTrack:
        """For a video of one person: the largest face in each of the first `frames` frames, or in all."""
        tracks = [sighting.track for sighting in self.track(source, frames)]
        length = max((track.stop for track in tracks), default=0)
        joined = FaceTrack.from_landmarks([None] * length, source)
        for track in sorted(tracks, key=lambda track: np.ptp(track.landmarks, axis=1).mean()):
            joined.landmarks[track.start : track.stop] = track.landmarks
            joined.quality[track.start : track.stop] = track.quality
        return joined

    def _follow(self, face: _FollowedFace, image: Image) -> bool:
        if (fit := self._mesh.fit(image, face.fit.region)) is None:
            return False
        # After a cut the mesh takes whoever is in the same place for the same person.
        look = portrait(image, fit.region)
        change, limit = portrait_distance(look, face.look), max(CUT_DISTANCE, CUT_OVER_USUAL * face.usual_change)
        # It may be only the mesh that jumped, and then the old region still looks the same.
        if change > limit and portrait_distance(portrait(image, face.fit.region), face.look) > limit:
            # A flash, or a quick move over a dropped frame, is no cut either.
            fit = self._mesh.fit(image, fit.region) or fit
            look = portrait(image, fit.region)
            if head_distance(look, face.look) > SAME_HEAD and not differs_by_light(look, face.look):
                face.cut = True
                return False
        face.usual_change += 0.3 * (min(change, limit) - face.usual_change)
        face.fit, face.look = fit, look
        return True

    def _search(self, image: Image, known: list[_FollowedFace], in_tiles: bool) -> list[Region]:
        regions = self._detector.detect(image, [whole_view(image), *(tile_views(image) if in_tiles else [])])
        if in_tiles:
            for face in known:
                face.searches += 1
                face.confirmations += any(region.holds_same_face(face.fit.region) for region in regions)
        return regions

    def _new_faces(
        self, image: Image, index: int, regions: list[Region], known: list[_FollowedFace]
    ) -> list[_FollowedFace]:
        new: list[_FollowedFace] = []
        for region in sorted(regions, key=lambda region: -region.side):
            if len(known) + len(new) < MAX_FACES_AT_ONCE and not _is_among(region, known + new):
                # The second fit starts from the mesh's own region, as every later one will.
                rough = self._mesh.fit(image, region)
                fit = self._mesh.fit(image, rough.region) if rough else None
                if fit and not _is_among(fit.region, known + new):
                    new.append(_FollowedFace(index, fit, portrait(image, fit.region)))
        return new


def _is_among(region: Region, faces: list[_FollowedFace]) -> bool:
    return any(region.holds_same_face(face.fit.region) for face in faces)
