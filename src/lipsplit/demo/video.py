"""The demo's video: two synthetic people who take turns and talk over each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipsplit.demo.face import Look, draw_face
from lipsplit.demo.speech import STEP, Talk, talk
from lipsplit.errors import InputError
from lipsplit.files import atomic_path
from lipsplit.media.container import open_container
from lipsplit.media.encode import encode_video
from lipsplit.types import SAMPLES_PER_FRAME, Image

SECONDS = 7.0
HEIGHT, WIDTH, FACE_WIDTH = 360, 640, 130
TITLE = "lipsplit synthetic demo"
LOOKS = [
    Look(skin=(226, 178, 146), hair=(62, 42, 30), shirt=(52, 92, 150)),
    Look(skin=(176, 122, 90), hair=(24, 20, 22), shirt=(190, 96, 60)),
]


@dataclass(frozen=True)
class Actor:
    look: Look
    talk: Talk


def demo_actors() -> list[Actor]:
    """From left to right."""
    return [
        Actor(LOOKS[0], talk(SECONDS, [(0.3, 5.2)], pitch_hz=105, seed=1)),
        Actor(LOOKS[1], talk(SECONDS, [(1.6, 6.8)], pitch_hz=215, seed=2)),
    ]


def draw_frame(actors: Sequence[Actor], frame: int) -> Image:
    image = np.full((HEIGHT, WIDTH, 3), (196, 206, 212), np.uint8)
    step = (frame * SAMPLES_PER_FRAME + SAMPLES_PER_FRAME // 2) // STEP
    for place, actor in enumerate(actors):
        x = WIDTH * (place + 0.5) / len(actors) + 4 * np.sin(frame / 17 + 2 * place)
        y = 0.45 * HEIGHT + 2 * np.sin(frame / 11 + place)
        draw_face(image, x, y, FACE_WIDTH, actor.look, actor.talk.opening[step], actor.talk.width[step])
    return image


def draw_frames(actors: Sequence[Actor]) -> Iterator[Image]:
    return (draw_frame(actors, frame) for frame in range(len(actors[0].talk.wave) // SAMPLES_PER_FRAME))


def write_demo_video(path: Path) -> None:
    actors = demo_actors()
    with atomic_path(path) as scratch:
        encode_video(scratch, draw_frames(actors), np.sum([actor.talk.wave for actor in actors], axis=0), title=TITLE)


def is_demo_video(path: Path) -> bool:
    try:
        with open_container(path) as container:
            return container.metadata.get("title") == TITLE
    except InputError:
        return False
