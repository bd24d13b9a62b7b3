import shutil
import zipfile

import numpy as np
import pytest

from lipsplit.errors import ConfigError, InputError

CLIP = "track2/dev/mix/000000"


@pytest.fixture
def pack(challenge, job):
    return lambda *overrides: job("pack", "data=challenge_dev", *overrides)


def test_each_track_is_zipped_with_its_estimates_and_nothing_else(pack, write, out, messages):
    (out / CLIP / "result.json").write_text("{}")
    write(out / "track2/dev/mix/stale/s1.wav", np.ones(10))
    write(out / CLIP / "s1.wav", np.zeros(24_000), subtype="PCM_16")
    pack()

    for track in ("track1", "track2"):
        with zipfile.ZipFile(out / f"submission_{track}_dev.zip") as archive:
            wanted = {str(path.relative_to(out)): path.read_bytes() for path in out.glob(f"{track}/*/*/0*/*.wav")}
            assert {name: archive.read(name) for name in archive.namelist()} == wanted
    assert "1 of 16 estimates are silent" in messages.text


@pytest.mark.parametrize(
    ("wave", "rate", "subtype", "fault"),
    [
        (np.ones(12_000), 8000, "FLOAT", "is at 8000 Hz"),
        (np.ones((24_000, 2)), 16_000, "FLOAT", "has 2 channels"),
        (np.ones(23_999), 16_000, "FLOAT", "has 23999 samples, and its mixture 24000"),
        (np.full(24_000, np.inf), 16_000, "FLOAT", "has samples that are not finite"),
        (np.ones(24_000), 16_000, "PCM_24", "is WAV PCM_24"),
        (np.ones(0), 16_000, "FLOAT", "holds no samples"),
    ],
)
def test_every_fault_is_named_and_no_zip_is_written(pack, write, out, wave, rate, subtype, fault):
    write(out / CLIP / "s1.wav", wave, rate, subtype)
    (out / CLIP / "s2.wav").unlink()
    with pytest.raises(InputError, match=rf"Faults: 2\n.*{CLIP}/s1.wav: {fault}.*\n.*{CLIP}/s2.wav: is missing"):
        pack()
    assert not list(out.glob("*.zip"))


def test_one_scene_can_be_checked_but_not_packed(pack, out, messages):
    pack("data.scenes=[mix]", "check_only=true")
    assert "All 4 estimates are there" in messages.text
    with pytest.raises(ConfigError, match="both scenes"):
        pack("data.scenes=[mix]")
    assert not list(out.glob("*.zip"))


def test_the_test_split_needs_no_manifest(shared, job, out):
    root = shared / "data/challenge"
    for mixture in root.glob("*/test/*/*/mix.wav"):
        (folder := out / mixture.parent.relative_to(root)).mkdir(parents=True)
        for tag in ("s1", "s2"):
            shutil.copy(mixture, folder / f"{tag}.wav")
    job("pack", f"data.root={root}")
    with zipfile.ZipFile(out / "submission_track1_test.zip") as archive:
        assert len(archive.namelist()) == 12
