"""Miniatures of the raw corpora in their real layouts, with tones for voices, and preparing a corpus from them."""

import json

import numpy as np
import soundfile
from hydra import compose, initialize_config_dir

from lipsplit.dave_corpus.job import run
from lipsplit.files import CONFIGS
from lipsplit.progress import no_progress

RATE = 16_000
SMALL = [
    "corpus.pairing.embedder=voiceprint",
    "corpus.pairing.weights=lipsplit:voiceprint",
    "corpus.pairing.most_similar=1",
    "corpus.synthetic.count=24",
    "corpus.synthetic.seconds=[1,3]",
    "corpus.synthetic.test_count=4",
    "corpus.rooms.share=0",
    "corpus.rooms.count=3",
    "corpus.remix.count=6",
    "corpus.replay.count=3",
    "transcribe=false",
    "workers=0",
    "device=cpu",
]


def voice(seconds, pitch, snr_db=45.0, silence=0.2, rate=RATE):
    """A buzz that stops for the last `silence` of every half second, over white noise."""
    time = np.arange(round(seconds * rate)) / rate
    random = np.random.default_rng(round(pitch * 100 + seconds * 7))
    buzz = sum(np.sin(2 * np.pi * (pitch * n * time + random.random())) / n for n in range(1, 6))
    buzz *= 0.1 / buzz.std()
    return buzz * (time % 0.5 < 0.5 * (1 - silence)) + 0.1 * 10 ** (-snr_db / 20) * random.normal(size=len(time))


def write(path, wave, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, rate)


def textgrid(tiers):
    """From {tier: [(start, stop, text), ...]}."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", "xmax = 99", "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for place, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [f"    item [{place}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += ["        xmin = 0", "        xmax = 99", f"        intervals: size = {len(intervals)}"]
        for number, (start, stop, text) in enumerate(intervals, 1):
            quoted = text.replace('"', '""')
            lines += [f"        intervals [{number}]:", f"            xmin = {start} ", f"            xmax = {stop} "]
            lines += [f'            text = "{quoted}" ']
    return "\n".join(lines) + "\n"


def write_track(audio, grid, tiers, pitch, rate=RATE, channels=1, **quality):
    wave = voice(12, pitch, rate=rate, **quality)
    # The other microphones cancel the first, so that a reader that averaged them would keep nothing.
    write(audio, np.stack([wave * (-1) ** channel for channel in range(channels)], 1), rate)
    grid.parent.mkdir(parents=True, exist_ok=True)
    grid.write_text(textgrid(tiers), encoding="utf-8")


def make_raw_corpora(root):
    """Screening should keep 3 turns of AliMeeting, 3 of MISP and 2 of AISHELL-4, by 7 speakers."""
    near = root / "alimeeting/Train_Ali_near"
    for name, pitch, turns, quality in (
        ("R0003_M0046_F_SPK0093", 210, [(0, 2.5, "今天开会。"), (3, 6, "我说"), (6, 7, "短"), (9, 12, "<sil>")], {}),
        ("R0003_M0046_M_SPK0094", 110, [(5, 8, "插话"), (9, 11.5, "好的"), (11.5, 14, "没有录到")], {}),
        ("R0004_M0047_M_SPK0095", 130, [(0, 3, "很吵")], {"snr_db": 15}),
        ("R0005_M0048_F_SPK0096", 230, [(0, 3, "停顿")], {"silence": 0.6}),
    ):
        files = near / f"audio_dir/{name}.wav", near / f"textgrid_dir/{name}.TextGrid"
        write_track(*files, {"c1": turns}, pitch, **quality)
    far = root / "alimeeting/Train_Ali_far"
    for name, tier in ("R0003_M0046", "N_SPK0093"), ("R0009_M0050", "R0009_M0050_F_SPK0099"):
        files = far / f"audio_dir/{name}_MS002.wav", far / f"textgrid_dir/{name}.TextGrid"
        write_track(*files, {tier: [(0, 4, "远场")]}, 250, channels=8)

    name = "R01_S000001_C07_I0_Near_000"
    tiers = {"角色层": [(0, 9, "S000")], "内容层": [(0, 2.5, "你好"), (3, 6, "<NOISE>"), (6, 9, "<DEAF>")]}
    write_track(root / f"misp/train_near_audio/wav/{name}.wav", root / f"misp/grids/{name}.TextGrid", tiers, 150)
    headset = root / "misp/training/A213/A213-F8N/A213-F8N-219"
    tiers = {"内容层": [(0, 2, "开始"), (2, 5, "对<其他说话人>"), (5, 7.5, "***"), (8, 12, "结束")]}
    write_track(headset.with_suffix(".wav"), headset.with_suffix(".TextGrid"), tiers, 170, rate=44_100)

    for name, pitch in ("20200622_M_R002S07C01", 95), ("20200623_M_R002S08C01", 190):
        files = root / f"aishell4/train_M/wav/{name}.flac", root / f"aishell4/train_M/TextGrid/{name}.TextGrid"
        write_track(*files, {"001-M": [(0, 3, "一"), (4, 8, "二")], "002-F": [(7, 10, "三")]}, pitch, channels=8)

    random = np.random.default_rng(0)
    write(root / "musan/noise/free-sound/noise-0000.wav", np.r_[np.zeros(5 * RATE), random.normal(0, 0.1, 4 * RATE)])
    write(root / "musan/noise/sound-bible/noise-0001.wav", random.normal(0, 0.01, RATE // 2))
    write(root / "musan/noise/sound-bible/noise-0002.wav", np.zeros(RATE))
    write(root / "musan/speech/librivox/speech-0000.wav", voice(1, 300))

    for number, split in enumerate(["train"] * 4 + ["val", "test"]):
        folder, voices = (
            root / f"echoset/{split}/scene/room/{number}_9",
            [voice(2, 300 + number), voice(2, 99 + number)],
        )
        write(folder / "mix.wav", sum(voices) + random.normal(0, 0.01, 2 * RATE))
        for place, wave in enumerate(voices, 1):
            write(folder / f"spk{place}_reverb.wav", wave)

    # Sources recur across remixes, at other gains.
    entries = []
    for first, second in (0, 1), (2, 3), (4, 5), (6, 7), (8, 9), (10, 11), (0, 3), (4, 9):
        entries.append({"mix_id": f"{first:06d}_{second:06d}", "s1_speaker": "A_L", "s2_speaker": "A_R"})
        folder = root / "challenge/track1/dev/remix" / entries[-1]["mix_id"]
        voices = [random.uniform(0.5, 1) * voice(2, 101.3 + 17.7 * source) for source in (first, second)]
        for name, wave in zip(("mix", "s1", "s2"), (sum(voices), *voices), strict=True):
            write(folder / f"{name}.wav", wave)
    (root / "challenge/track1/dev/remix_manifest.json").write_text(json.dumps(entries))
    return root


class TellingRecogniser:
    """Its text for a wave says on which device, and in how large a batch, it was transcribed."""

    identity = "telling"

    def load(self, device, batched):
        return lambda waves: [f"{device}, {len(waves)}"] * len(waves)


def prepare(raw, out, *overrides, progress=no_progress):
    with initialize_config_dir(str(CONFIGS)):
        config = compose("prepare", [f"corpus.root={raw}", f"out={out}", *SMALL, *overrides])
    run(config, progress)
    return out
