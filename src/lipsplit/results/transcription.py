"""Each person's words with their times, from Whisper on that person's own track.

Only the turns are listened to, one after the other, so silence costs no time and yields no words.
"""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lipsplit.checkpoints import RELEASES, locate
from lipsplit.progress import Progress
from lipsplit.results.diarization import Diarization
from lipsplit.results.project import Project, Transcript
from lipsplit.results.sounds import MaskedSum
from lipsplit.results.tracks import Word
from lipsplit.timeline import around, spans_of
from lipsplit.types import FRAME_RATE, SAMPLE_RATE, SAMPLES_PER_FRAME, Floats, Sound, padded_span

WINDOW_FRAMES = 28 * FRAME_RATE  # Whisper hears 30 s at once.
MARGIN_FRAMES = 5  # On both sides of a turn.
LONGEST_WORD_SECONDS = 1.5  # Whisper counts the pause before a word as part of it.
PEAK = 0.5  # A quiet voice is raised to this, as Whisper's features depend on the level.
NO_SPEECH_ABOVE = 0.6  # Whisper's own belief that a window holds none.
# Where it loops, the text compresses well, and the window is decoded again at the next temperature.
DECODING = {"compression_ratio_threshold": 1.35, "temperature": (0.0, 0.4, 0.8)}
TOKENS_PER_SECOND, SPARE_TOKENS, MOST_TOKENS = 15, 20, 440

type Frames = NDArray[np.int_]


class Transcriber:
    """Whisper, from a hub id or a folder. Without a `language`, it is detected for each half minute of speech."""

    def __init__(self, model: str | os.PathLike[str] | None, language: str | None, device: str) -> None:
        from lipsplit.checkpoints.whisper import Whisper
        from lipsplit.devices import choose_device

        self.model, self.language = os.fspath(model or RELEASES["whisper"].home), language
        self._whisper = Whisper(locate(self.model, "whisper", "--whisper").parent, str(choose_device(device)), language)

    def __call__(self, project: Project, streams: list[Sound], rate: int, progress: Progress) -> Project:
        """The project with a transcript of these streams, which may have any rate and channels."""
        diarization, words, done = project.diarization, list[Word](), 0
        spoken = {owner: _spoken_frames(diarization, owner) for owner in diarization.speakers}
        for owner, frames in spoken.items():
            talking = (diarization.owners == owner) & diarization.talking
            for window, wave in _windows(MaskedSum(streams, project.mask(owner), rate), rate, frames):
                progress("Transcribing", done, sum(map(len, spoken.values())))
                words += [_placed(*word, window, talking) for word in self._words(wave)]
                done += len(window)
        return replace(project, transcript=Transcript(self.model, self.language, words))

    def _words(self, wave: Floats) -> list[tuple[str, float, float]]:
        """(text, start, end), in seconds from the start of the wave."""
        import torch

        if not wave.any():
            return []
        model, processor = self._whisper.model, self._whisper.processor
        inputs = processor.feature_extractor(
            wave * (PEAK / np.abs(wave).max()),
            sampling_rate=SAMPLE_RATE,
            return_tensors="pt",
            return_attention_mask=True,
        ).to(model.device)
        with torch.inference_mode(), torch.random.fork_rng():
            torch.manual_seed(0)
            # Asked for word times, generate() turns to slow attention, and would encode the window several times.
            model.set_attn_implementation("sdpa")
            encoded = model.get_encoder()(inputs.input_features)
            start = torch.tensor([[model.generation_config.decoder_start_token_id]], device=model.device)
            first_token = model(encoder_outputs=encoded, decoder_input_ids=start).logits[0, 0].softmax(0)
            if first_token[model.generation_config.no_timestamps_token_id - 1] > NO_SPEECH_ABOVE:
                return []
            output = model.generate(
                encoder_outputs=encoded,
                attention_mask=inputs.attention_mask,
                max_new_tokens=min(SPARE_TOKENS + TOKENS_PER_SECOND * len(wave) // SAMPLE_RATE, MOST_TOKENS),
                return_token_timestamps=True,
                force_unique_generate_call=True,
                **self._whisper.prompt,
                **DECODING,
            )
        tokens = zip(output["sequences"][0].tolist(), output["token_timestamps"][0].tolist(), strict=True)
        return _joined_tokens(tokens, processor.tokenizer)


def _spoken_frames(diarization: Diarization, owner: int) -> Frames:
    spoken = np.zeros(diarization.frames, bool)
    for start, stop in diarization.turns(owner):
        spoken[max(start - MARGIN_FRAMES, 0) : stop + MARGIN_FRAMES] = True
    return np.flatnonzero(spoken)


def _windows(sound: Sound, rate: int, frames: Frames) -> Iterator[tuple[Frames, Floats]]:
    """The frames in pieces that Whisper can hear, each with its sound at 16 kHz. They are cut where it is quietest."""
    while len(frames):
        window = frames[:WINDOW_FRAMES]
        runs = np.split(window, np.flatnonzero(np.diff(window) > 1) + 1)
        wave = np.concatenate([_at_16k(sound, rate, run[0], run[-1] + 1) for run in runs])
        length = len(window)
        if len(frames) > length:
            power = around(np.square(wave).reshape(length, -1).sum(1), MARGIN_FRAMES).sum(-1)
            length = length // 2 + int(power[length // 2 : -MARGIN_FRAMES].argmin())
        yield window[:length], wave[: length * SAMPLES_PER_FRAME]
        frames = frames[length:]


def _at_16k(sound: Sound, rate: int, start: int, stop: int) -> Floats:
    """These frames, in mono."""
    first, last = start * rate // FRAME_RATE, stop * rate // FRAME_RATE
    wave = padded_span(sound[first:last], 0, last - first).reshape(last - first, -1).mean(1)
    return np.fft.irfft(np.fft.rfft(wave, norm="forward"), (stop - start) * SAMPLES_PER_FRAME, norm="forward")


def _joined_tokens(tokens: Iterable[tuple[int, float]], tokenizer: Any) -> list[tuple[str, float, float]]:
    """Words from (token, where it ends). One starts at a space, or in Chinese and Japanese at any letter."""
    words: list[tuple[str, float, float]] = []
    pending: list[int] = []
    start = 0.0
    for token, end in tokens:
        if token >= tokenizer.eos_token_id:
            continue
        pending.append(token)
        text = tokenizer.decode(pending, clean_up_tokenization_spaces=False)
        if not text or text.endswith("\N{REPLACEMENT CHARACTER}"):  # Part of a character.
            continue
        is_spoken = any(character.isalnum() for character in text)
        if not words or text[0] == " " or (is_spoken and unicodedata.east_asian_width(text[0]) == "W"):
            words.append((text, start, end))
        else:
            so_far, began, ended = words.pop()
            words.append((so_far + text, began, end if is_spoken else ended))
        pending, start = [], end
    return words if any(character.isalnum() for text, _, _ in words for character in text) else []


def _placed(text: str, start: float, end: float, window: Frames, talking: NDArray[np.bool_]) -> Word:
    """From the window's times to the recording's. A word that reaches over a pause keeps its longer side."""
    first = min(int(max(start, end - LONGEST_WORD_SECONDS) * FRAME_RATE), len(window) - 1)
    frames = window[first : max(int(end * FRAME_RATE), first + 1)]
    heard = window[talking[:, window].any(0)]
    if not len(within := np.intersect1d(frames, heard)):
        within = heard[[np.abs(heard - frames[0]).argmin()]]
    runs = spans_of(np.isin(np.arange(within[0], within[-1] + 1), within), MARGIN_FRAMES)
    begin, stop = (int(within[0]) + edge for edge in max(runs, key=lambda run: run[1] - run[0]))
    anchor = int(within[np.abs(within - (begin + stop) / 2).argmin()])
    return Word(text, begin / FRAME_RATE, stop / FRAME_RATE, int(talking[:, anchor].argmax()), anchor)
