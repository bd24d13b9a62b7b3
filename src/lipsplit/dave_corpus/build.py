"""From the raw corpora to stored sounds and draws (DAVE, section 2)."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from lipsplit.data.datasets.mixture_check import open_mixtures
from lipsplit.data.datasets.source_split import Split, split_remix
from lipsplit.data.preparation import report_faults
from lipsplit.data.records import Mixture, Source
from lipsplit.data.stored_corpus import StoredCorpus
from lipsplit.dave_corpus import given
from lipsplit.dave_corpus.drawing import SpeechPool, draw_remix, draw_synthetic, given_draws, hold_out_speakers
from lipsplit.dave_corpus.embeddings import PairingEmbedder, embed_sounds
from lipsplit.dave_corpus.meetings import Meeting, list_meetings
from lipsplit.dave_corpus.screening import screening_spec
from lipsplit.dave_corpus.settings import DaveCorpusSettings, folder_of
from lipsplit.dave_corpus.shards import Shard, ShardSpec, ShardStore
from lipsplit.dave_corpus.summary import describe_draws, describe_sounds, table_of_sounds
from lipsplit.errors import ConfigError, InputError
from lipsplit.progress import Progress


class RawCorpora(NamedTuple):
    meetings: list[Meeting]
    noise_files: list[Path]
    echoset: list[Mixture]
    remix: Split
    rooms: list[ShardSpec]
    embedder: PairingEmbedder


def find_inputs(settings: DaveCorpusSettings, device: torch.device, progress: Progress) -> RawCorpora:
    """Lists the inputs, so that a missing one is reported before the long work."""
    noise, replay = settings.noise, settings.replay
    return RawCorpora(
        _list_meetings(settings),
        given.list_noise(folder_of(noise.root)) if noise.root else [],
        given.list_echoset(folder_of(replay.root), replay.count, settings.seed) if replay.root else [],
        _read_remix(settings, progress),
        _room_specs(settings),
        PairingEmbedder(settings.pairing, device),
    )


def build(inputs: RawCorpora, settings: DaveCorpusSettings, store: ShardStore) -> tuple[StoredCorpus, dict[str, Any]]:
    """The corpus, not yet saved, and its summary."""
    meetings, noise_files, echoset, remix, rooms, embedder = inputs
    summary: dict[str, Any] = {"sounds": {}, "unreadable": []}
    speech = np.array(_screen(meetings, settings, store, summary))
    embeddings = embed_sounds(store.corpus(), speech, embedder, store.progress)

    def stored(name: str, specs: Sequence[ShardSpec]) -> list[int]:
        shards = store.fill(specs, f"Storing {name}")
        numbers = store.add(shards)
        summary["sounds"][name] = describe_sounds([shard for shard in shards if isinstance(shard, Shard)])
        return numbers

    noises = stored("noise", given.noise_specs(noise_files))
    if noise_files and not noises:
        raise InputError(f"{settings.noise.root}: all of its noise is silent")
    sources = np.array(stored("remix sources", given.source_specs(_training_sources(remix))), int)
    validation = stored("validation", given.mixture_specs(remix.validation))
    replayed = stored("replay", given.mixture_specs(open_mixtures(echoset, True, store.progress) if echoset else []))
    responses = stored("room responses", rooms)

    sounds = store.corpus().sounds
    lengths, speakers = sounds["stop"] - sounds["start"], sounds["speaker"]
    everyone = SpeechPool("the screened speech", speech, speakers[speech], embeddings, settings.pairing.most_similar)
    heard, held = hold_out_speakers(everyone, settings)
    shared = lengths, responses, noises, settings, store.progress
    dev = SpeechPool(f"{settings.remix.root}, less validation", sources, speakers[sources])
    draws = {
        "synthetic": draw_synthetic("synthetic", settings.synthetic.count, heard, *shared),
        "remix": draw_remix(settings.remix.count, dev, lengths, settings.seed),
        "replay": given_draws(replayed, lengths),
        "validation": given_draws(validation, lengths),
        "synthetic_test": draw_synthetic("synthetic_test", settings.synthetic.test_count, held, *shared),
    }
    summary["pairs_refused_as_too_similar"] = heard.too_similar + held.too_similar
    summary["embedder_sha256"] = embedder.sha256
    summary["subsets"] = {name: describe_draws(subset, speakers) for name, subset in draws.items()}
    return store.corpus(draws), summary


def _list_meetings(settings: DaveCorpusSettings) -> list[Meeting]:
    if not (roots := {name: folder_of(root) for name, root in settings.meetings.items() if root}):
        raise ConfigError("corpus.meetings needs at least one of its corpora")
    return [meeting for name, root in roots.items() for meeting in list_meetings(name, root)]


def _read_remix(settings: DaveCorpusSettings, progress: Progress) -> Split:
    remix = settings.remix
    try:
        return split_remix(folder_of(remix.root), remix.tracks, remix.validation_share, True, progress)
    except (InputError, ConfigError) as error:
        # Its messages name train.py's settings.
        raise type(error)(re.sub(r"\bdata\.(?=root|tracks|validation_share)", "corpus.remix.", str(error))) from error


def _room_specs(settings: DaveCorpusSettings) -> list[ShardSpec]:
    if not settings.rooms.share:
        return []
    from lipsplit.dave_corpus.rooms import room_specs  # pyroomacoustics may need a compiler to install.

    return room_specs(settings.rooms, settings.seed)


def _screen(
    meetings: Sequence[Meeting], settings: DaveCorpusSettings, store: ShardStore, summary: dict[str, Any]
) -> list[int]:
    """The published corpora hold a few broken files, so those meetings are left out with a warning."""
    results = store.fill([screening_spec(meeting, settings.screening) for meeting in meetings], "Screening meetings")
    numbers = []
    for corpus, total in Counter(meeting.corpus for meeting in meetings).items():
        own = [result for meeting, result in zip(meetings, results, strict=True) if meeting.corpus == corpus]
        faults = [str(result) for result in own if isinstance(result, InputError)]
        report_faults(faults, total, f"{corpus} meetings", skip_bad=True)
        shards = [result for result in own if isinstance(result, Shard)]
        numbers += store.add(shards)
        summary["sounds"][corpus] = describe_sounds(shards)
        summary["unreadable"] += faults
    if not numbers:
        raise InputError(f"no turn of any meeting passes corpus.screening:\n{table_of_sounds(summary['sounds'])}")
    return numbers


def _training_sources(remix: Split) -> list[Source]:
    """Each once. One with no speaker label passes for a speaker of its own."""
    sources = remix.training_sources()
    return [Source(source.sound, source.speaker or f"unknown{number}") for number, source in enumerate(sources)]
