"""The small mode: tiny networks, a few steps, and stand-ins for the corpora and the public checkpoints."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import soundfile

from lipsplit.cli.recipe import Overrides
from lipsplit.data.corpora.challenge import challenge
from lipsplit.data.datasets.source_split import split_remix
from lipsplit.data.sound_files import read_resampled
from lipsplit.errors import InputError
from lipsplit.files import writing_to
from lipsplit.types import SAMPLE_RATE

NEEDED = ("speech/dev", "noise/dev", "challenge")
WARNING = (
    "This is the small mode: tiny networks, a few samples, and random weights in place of WeSpeaker, both SyncNets "
    "and MossFormerGAN. Its scores say nothing of DAVE."
)
NETWORKS, DONE = "networks", ".stand_ins_made"
VALIDATION_SHARE = 0.14
# For each sample speaker, a recording and its TextGrid as one of the meeting corpora names them.
MEETINGS = [
    *(("alimeeting", "audio_dir/{}.wav", "textgrid_dir", f"R000{n}_M000{n}_F_SPK000{n}") for n in (1, 2)),
    ("misp", "wav/{}.wav", "TextGrid", "R01_S000001_C07_I0_Near_000"),
    ("misp", "A213-F8N/{}.wav", "A213-F8N", "A213-F8N-219"),
    *(("aishell4", "wav/{}.flac", "TextGrid", f"20200622_M_R002S0{n}C01") for n in (1, 2)),
]


def overrides(samples: Path, runs: Path) -> dict[str, Overrides]:
    """For each step of the recipe."""
    networks = runs / "data" / NETWORKS
    quick: Overrides = {"data.workers": 0, "data.batch_size": 1, "trainer.max_steps": 1}
    separator = quick | {"scheduler.warmup_steps": 0, "trainer.val_check_interval": "null"}
    whisper = {"losses/cer": "whisper", "losses.cer.model": "openai/whisper-tiny", "losses.cer.language": "en"}
    speaker = {"losses.speaker.model": networks / "wespeaker"}
    return {
        "prepare": {
            "corpus.pairing.embedder": "voiceprint",
            "corpus.pairing.weights": "lipsplit:voiceprint",
            "corpus.synthetic.count": 3,
            "corpus.synthetic.seconds": "[2,3]",
            "corpus.synthetic.test_count": 2,
            "corpus.rooms.count": 2,
            "corpus.remix.count": 1,
            "corpus.remix.validation_share": VALIDATION_SHARE,
            "corpus.replay.count": 2,
            "recogniser": "whisper",
            "recogniser.model": "openai/whisper-tiny",
            "recogniser.language": "en",
            "workers": 1,
        },
        "dave_baseline": separator | {"model": "tiger_tiny", "trainer.max_steps": 4},
        "dave_cer": separator | whisper,
        "dave_speaker": separator | whisper | speaker,
        # UTMOSv2 has no small form, and one gradient through it takes minutes on a CPU.
        "dave_perceptual": separator | whisper | speaker | {"losses.utmos.weight": 0},
        "dave_probe": separator | {"init_from": runs / "dave_baseline"},
        "dave_syncnet": quick | {"model.pretrained": networks / "syncnet", "data.segment_seconds": 0.4},
        "dave_scales": {"data.most_clips": 2},
        "dave_router": {"data.root": samples / "challenge"},
        "pipeline": {
            "pipeline.votes.voiceprint.weights": networks / "wespeaker",
            "pipeline.votes.stable_syncnet.weights": networks / "stable_syncnet",
            "pipeline.votes.stable_syncnet.options.step_frames": 16,
            "pipeline.votes.syncnet.options.step_frames": 5,
            "pipeline.enhance.denoiser": networks / "mossformergan",
        },
        "score": {"metrics": "[si_sdr,stoi]", "workers": 1, "worst_clips": 0},
    }


def make_stand_ins(samples: Path, data: Path) -> Path:
    """Lays the samples out in `data` as the raw corpora are. Gives the folder of a few of the challenge's clips."""
    if not (data / DONE).exists():
        with writing_to(data):
            speakers = [
                [read_resampled(file) for file in files]
                for speaker in sorted((samples / "speech/dev").iterdir())
                if (files := sorted(speaker.glob("*.flac")))
            ]
            if len(speakers) < len(MEETINGS):
                raise InputError(f"{samples / 'speech/dev'}: needs {len(MEETINGS)} folders of speakers with FLAC files")
            for (corpus, audio, grids, name), turns in zip(MEETINGS, speakers, strict=False):
                _write_meeting(data / corpus / audio.format(name), data / corpus / grids / f"{name}.TextGrid", turns)
            for number in range(2):
                voices = [np.resize(turns[0], 2 * SAMPLE_RATE) / 2 for turns in speakers[number : number + 2]]
                for name, wave in zip(("mix", "spk1_reverb", "spk2_reverb"), (sum(voices), *voices), strict=True):
                    _write_wave(data / f"echoset/train/{number}/{name}.wav", wave)
            for file in sorted((samples / "noise/dev").iterdir())[:2]:
                _write_wave(data / f"musan/noise/{file.stem}.wav", read_resampled(file))
            _copy_clips(samples / "challenge", data / "challenge")
            _write_networks(data / NETWORKS)
            (data / DONE).touch()
    return data / "challenge"


def _write_wave(path: Path, wave: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, SAMPLE_RATE)


def _write_meeting(audio: Path, grid: Path, turns: list[np.ndarray]) -> None:
    _write_wave(audio, np.concatenate(turns))
    times = np.cumsum([0, *map(len, turns)]) / SAMPLE_RATE
    lines = ['File type = "ooTextFile"', "item [1]:", 'class = "IntervalTier"', 'name = "内容层"']
    for number in range(1, len(times)):
        lines += [f"intervals [{number}]:", f"xmin = {times[number - 1]}", f"xmax = {times[number]}", 'text = "words"']
    grid.parent.mkdir(parents=True, exist_ok=True)
    grid.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _copy_clips(root: Path, target: Path) -> None:
    """Of track 1, the fewest that leave some on each side of every split."""
    split = split_remix(root, [1], VALIDATION_SHARE, False)
    clips = [*split.validation[:1], *split.training[:3], challenge(root, "dev", [1], ("mix",)).train[0]]
    clips += [challenge(root, "test", [1], (scene,)).test[0] for scene in ("mix", "remix")]
    for clip in clips:
        (target / clip.name).mkdir(parents=True, exist_ok=True)
        for file in clip.path.parent.iterdir():
            shutil.copyfile(file, target / clip.name / file.name)
    for listing in clips[0].path.parents[2].glob("*_manifest.json"):
        folder = target / "track1/dev" / listing.name.partition("_")[0]
        entries = [entry for entry in json.loads(listing.read_bytes()) if (folder / entry["mix_id"]).is_dir()]
        folder.with_name(listing.name).write_text(json.dumps(entries))


def _write_networks(folder: Path) -> None:
    runpy.run_path(str(Path(__file__).parents[2] / "scripts/dave_stand_ins.py"))["write_stand_ins"](folder)
