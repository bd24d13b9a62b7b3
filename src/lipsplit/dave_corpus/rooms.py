"""Simulated rooms: each has one microphone, two talkers, and so two impulse responses."""

from collections.abc import Iterable, Iterator
from functools import partial
from importlib.metadata import version
from itertools import batched

import numpy as np
import pyroomacoustics

from lipsplit.dave_corpus.drawing import generator
from lipsplit.dave_corpus.settings import RoomSettings
from lipsplit.dave_corpus.shards import ShardSound, ShardSpec
from lipsplit.errors import ConfigError
from lipsplit.types import SAMPLE_RATE, STREAMS, padded_span

ROOMS_PER_SHARD = 50
CLEARANCE_METRES = 0.5  # From the walls, and between any two of the microphone and the talkers.
TAIL = 1.25  # Of RT60. The image method decays more slowly than Sabine's formula says.


def room_specs(rooms: RoomSettings, seed: int) -> list[ShardSpec]:
    largest = [rooms.length_metres[1], rooms.width_metres[1], rooms.height_metres[1]]
    try:
        pyroomacoustics.inverse_sabine(rooms.rt60_seconds[0], largest)
    except ValueError as error:
        raise ConfigError(
            f"corpus.rooms.rt60_seconds: no walls give {rooms.rt60_seconds[0]} s in {largest} m"
        ) from error
    shape = rooms.model_dump(exclude={"count", "share"}), seed, version("pyroomacoustics")
    parts = batched(range(rooms.count), ROOMS_PER_SHARD, strict=False)
    return [ShardSpec(partial(simulate_rooms, rooms, seed, part), (*shape, part)) for part in parts]


def simulate_rooms(rooms: RoomSettings, seed: int, numbers: Iterable[int]) -> Iterator[ShardSound]:
    # Its threads add their shares up in an order that depends on how many there are.
    pyroomacoustics.constants.set("num_threads", 1)
    for number in numbers:
        random = generator(seed, "rooms", number)
        size = np.array(
            [random.uniform(*side) for side in (rooms.length_metres, rooms.width_metres, rooms.height_metres)]
        )
        rt60 = random.uniform(*rooms.rt60_seconds)
        absorption, order = pyroomacoustics.inverse_sabine(rt60, size)
        room = pyroomacoustics.ShoeBox(
            size, SAMPLE_RATE, materials=pyroomacoustics.Material(absorption), max_order=order
        )
        microphone, *talkers = _places(size, random)
        room.add_microphone(microphone)
        for talker in talkers:
            room.add_source(talker)
        room.compute_rir()
        for talker, response in zip(talkers, room.rir[0], strict=True):
            distance = np.linalg.norm(talker - microphone)
            origin = f"room {number}: {size.round(2).tolist()} m, RT60 {rt60:.3f} s, {distance:.2f} m away"
            yield ShardSound(
                padded_span(response / np.abs(response).max(), 0, round(TAIL * rt60 * SAMPLE_RATE)), origin
            )


def _places(size: np.ndarray, random: np.random.Generator) -> np.ndarray:
    while True:
        places = random.uniform(CLEARANCE_METRES, size - CLEARANCE_METRES, (1 + STREAMS, 3))
        if np.linalg.norm(places - np.roll(places, 1, 0), axis=1).min() >= CLEARANCE_METRES:
            return places
