"""From a dev set to a submission, with the shipped separator and stand-ins for the public checkpoints."""

import json
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
from dave_helpers import Fixed, make_dev_set, meeting, talker
from omegaconf import OmegaConf
from scenes import actor, assert_voices, save_scene, voices

import lipsplit
from lipsplit.associate.fusion import Vote
from lipsplit.associate.votes.keypoints import KeypointScorer
from lipsplit.checkpoints import load_model, read_checkpoint
from lipsplit.cli.main import main
from lipsplit.data.datasets.av_examples import AVBatch
from lipsplit.errors import ConfigError, ModelError
from lipsplit.files import CONFIGS

pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")

from lipsplit.training.fits.scales import fit_scale, trial_of
from lipsplit.training.tasks.syncnet import SyncNetTask

PLAIN = [f"pipeline.enhance.{stage}=null" for stage in ("router", "denoiser", "gain")]
QUICK = ["pipeline.votes.stable_syncnet.weight=0", "pipeline.votes.syncnet.weight=0"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return make_dev_set(tmp_path_factory.mktemp("challenge"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def dave(root, runs, stand_ins):
    """The overrides of a pipeline=dave whose scales and router are fitted."""
    overrides = {
        "separator": "lipsplit:small_gridnet",
        "scales": runs / "scales",
        "votes.voiceprint.weights": stand_ins / "wespeaker",
        "votes.syncnet.weights": stand_ins / "syncnet",
        "votes.syncnet.options.step_frames": 5,
        "votes.stable_syncnet.weights": stand_ins / "stable_syncnet",
        "votes.stable_syncnet.options.step_frames": 16,
        "enhance.router": runs / "router",
        "enhance.denoiser": stand_ins / "mossformergan",
    }
    listed = [f"pipeline.{key}={value}" for key, value in overrides.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["lipsplit"])
        main(["train", "experiment=dave_router", f"data.root={root}", f"out={runs / 'router'}"])
        main(["train", "experiment=dave_scales", f"data.root={root}", f"out={runs / 'scales'}", *listed])
    return listed


def settings_of(overrides):
    return OmegaConf.merge(
        {"pipeline": OmegaConf.load(CONFIGS / "pipeline/dave.yaml")}, OmegaConf.from_dotlist(overrides)
    ).pipeline


def two_clips(root, folder, swap_scenes=False):
    """A remix and a recording with none of their answers."""
    for scene, other in (("mix", "remix"), ("remix", "mix")):
        source = sorted((root / "track1/dev" / scene).iterdir())[0]
        target = folder / "track1/test" / (other if swap_scenes else scene) / "7"
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("s?.wav"))
    return f"data.root={folder}"


def sound(out, scene):
    return np.stack([soundfile.read(Path(out, "track1/test", scene, f"7/s{number}.wav"))[0] for number in (1, 2)])


def test_the_fits_report_on_clips_that_they_never_saw(dave, runs):
    report = json.loads((runs / "router/confusion.json").read_text())
    assert report["held_out"] == {"mix": {"mix": 2, "remix": 0}, "remix": {"mix": 0, "remix": 1}}
    assert report["fitted_on"] == {"mix": {"mix": 4, "remix": 0}, "remix": {"mix": 0, "remix": 4}}
    scales = json.loads((runs / "scales/scales.json").read_text())
    assert (scales["clips"], scales["held_out"]["keypoints"]) == (4, {"right": 1, "wrong": 0, "abstained": 0})


def test_fitting_again_does_nothing_and_never_overwrites_other_weights(dave, root, runs, command, stand_ins):
    again = command("train", "experiment=dave_scales", f"data.root={root}", f"out={runs / 'scales'}", *dave)
    assert again[0] == 0 and "fitted already" in again[1]
    shutil.copytree(stand_ins / "syncnet", "run/best")
    code, said = command("train", "experiment=dave_router", f"data.root={root}", "out=run")
    assert code == 1 and "holds weights" in said


def test_fitting_goes_on_until_every_vote_has_been_cast(dave, root, command, monkeypatch):
    real, calls = KeypointScorer.score, count()
    shy = Fixed(np.eye(2), weight=0).score
    monkeypatch.setattr(KeypointScorer, "score", lambda self, *x: real(self, *x) if next(calls) else shy(*x))
    assert command("train", "experiment=dave_scales", f"data.root={root}", "data.most_clips=1", *dave, *QUICK)[0] == 0
    assert json.loads(Path("runs/dave_scales/scales.json").read_text())["clips"] == 2


@pytest.mark.parametrize(("factor", "offset"), [(1000, 0), (0.01, -5)])
def test_rescaling_a_vote_and_refitting_changes_nothing(factor, offset):
    clip, streams = meeting(talker(0, 1, (0, 1)), talker(1, 1, (0, 1)))
    opinions, activity = np.eye(2) + np.random.default_rng(0).normal(0, 0.6, (30, 2, 2)), np.ones((2, clip.frames))

    def says(values):
        trials = [trial_of(Vote("vote", Fixed(x)), clip, streams, activity) for x in values]
        abstention = trial_of(Vote("vote", Fixed(values[0], weight=0)), clip, streams, activity)
        scale = fit_scale("vote", trials + [abstention] * 40, {})
        return np.array([trial.margin / scale.margin for trial in trials]), scale.slope * (values - scale.threshold)

    (margins, ratios), (same_margins, same_ratios) = says(opinions), says(factor * opinions + offset)
    assert np.median(np.abs(margins)) == pytest.approx(1)
    assert ratios[:, 0, 0].mean() > 0 > ratios[:, 0, 1].mean()
    np.testing.assert_allclose(same_margins, margins, atol=1e-3)
    np.testing.assert_allclose(same_ratios, ratios, atol=1e-3)


@pytest.mark.second_device
def test_infer_enhances_only_the_recording(dave, root, command, tmp_path):
    data = two_clips(root, tmp_path / "data")
    code, said = command("infer", "pipeline=dave", data, "out=on", *dave)
    assert code == 0
    assert "Routed 1 of 1 mix clips as mix and 1 of 1 remix clips as remix" in said
    result = json.loads(Path("on/track1/test/mix/7/result.json").read_text())
    assert list(result["faces"][0]["votes"]) == ["voiceprint", "stable_syncnet", "syncnet", "keypoints"]

    assert command("infer", "pipeline=dave", data, "out=off", *dave, *PLAIN)[0] == 0
    assert sound("on", "remix").tobytes() == sound("off", "remix").tobytes()
    assert not np.allclose(sound("on", "mix"), sound("off", "mix"))
    assert "other models or settings" in command("infer", "pipeline=dave", data, "out=on", *dave, *PLAIN)[1]


def test_a_moved_clip_keeps_its_route_and_is_counted_as_misrouted(dave, root, command, tmp_path):
    data = two_clips(root, tmp_path / "data", swap_scenes=True)
    code, said = command("infer", "pipeline=dave", data, "out=out", *dave, *QUICK, "pipeline.enhance.denoiser=null")
    assert code == 0
    assert "Routed 0 of 1 mix clips as mix and 0 of 1 remix clips as remix" in said
    assert "1 remix clips were enhanced" in said


def test_a_damaged_video_costs_only_its_own_clip(dave, root, command, tmp_path):
    data = two_clips(root, tmp_path / "data")
    (tmp_path / "data/track1/test/mix/7/s2.mp4").write_text("<html>")
    code, said = command("infer", "pipeline=dave", data, "out=out", *dave, QUICK[0])
    assert code == 1 and "1 of 2 clips failed" in said and "s2.mp4" in said
    assert sound("out", "remix").any()


def test_separate_follows_people_with_daves_votes_and_imports_no_trainer(dave, stand_ins, tmp_path):
    actors = [actor(0, 4, (0.1, 2.6)), actor(1, 4, (1.4, 3.9))]
    video = save_scene(tmp_path / "talk.mkv", actors)
    OmegaConf.save(settings_of([*dave, *QUICK, *PLAIN]), tmp_path / "dave.yaml")
    assert_voices(lipsplit.load(tmp_path / "dave.yaml").separate(video).faces, voices(actors), least_db=5)

    OmegaConf.save(settings_of(dave), tmp_path / "dave.yaml")
    arguments = ["separate", str(video), "--end", "0.8", "--pipeline", "dave.yaml", "--fan", str(stand_ins / "fan")]
    script = f"import sys; from lipsplit.cli.main import main; main({arguments}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert {"pytorch_lightning", "transformers", "scipy"}.isdisjoint(done.stdout.split())
    result = json.loads((tmp_path / "separated/talk/result.json").read_text())
    assert len(result["faces"]) == 2 and result["models"]["landmarks"]["architecture"] == "fan"


@pytest.mark.parametrize(
    ("override", "error", "message"),
    [
        ("separator=runs/absent", ModelError, "experiment=dave_perceptual"),
        ("scales=runs/absent", ModelError, "experiment=dave_scales"),
        ("enhance.router=runs/absent", ModelError, "experiment=dave_router"),
        ("votes.syncnet.weights=runs/absent", ModelError, "Download auxiliary/syncnet_v2.model"),
        ("votes.syncnet.options.step_frames=2", ModelError, "not fitted for the vote syncnet"),
        ("votes.syncnet.options.step_frames=0", ConfigError, "from 1 to 5"),
        ("votes.syncnet.weights=null", ConfigError, "needs `weights`"),
        ("votes.syncnet.weight=-1", ConfigError, "votes.syncnet.weight must be greater than or equal to 0"),
        ("scales=null", ConfigError, "name its `scales`"),
        ("enhance.loudness=-23", ConfigError, "not both"),
    ],
)
def test_what_is_missing_or_at_odds_is_named(override, error, message, dave):
    with pytest.raises(error, match=message):
        lipsplit.load(settings_of([*dave, f"pipeline.{override}"]))


@pytest.mark.second_device
def test_syncnet_is_fine_tuned_from_its_checkpoint_and_then_needs_its_scale_again(dave, root, stand_ins, command):
    start = read_checkpoint(stand_ins / "syncnet")
    code, said = command(
        *("train", "experiment=dave_syncnet", f"data.root={root}", f"model.pretrained={stand_ins / 'syncnet'}"),
        *("data.separator=lipsplit:small_gridnet", "data.batch_size=2", "data.workers=0", "data.segment_seconds=0.4"),
        *("trainer.max_steps=2", "trainer.accelerator=cpu"),
    )
    assert code == 0, said
    tuned = read_checkpoint("runs/dave_syncnet")
    assert tuned.model["unit_length"] and tuned.model["crop"]["size"] == 224
    for key in ("netcnnaud.0.weight", "netcnnlip.0.weight"):
        assert 0 < (tuned.tensors[key] - start.tensors[key]).abs().max() < 1e-4
    with pytest.raises(ModelError, match="not fitted for the vote syncnet"):
        lipsplit.load(settings_of([*dave, "pipeline.votes.syncnet.weights=runs/dave_syncnet"]))


def test_fine_tuning_embeds_the_windows_that_the_vote_does(stand_ins):
    model = load_model(str(stand_ins / "syncnet"), "syncnet").model
    audio, video = torch.randn(2, 640 * 14), torch.randint(256, (2, 10, 224, 224, 3), dtype=torch.uint8)
    seen = torch.ones(2, 10, dtype=torch.bool)
    seen[0, 8] = False
    starts = torch.tensor([6, 0]), torch.tensor([2, 0])
    batch = AVBatch(audio, None, starts[0], video, seen, starts[1], frames=torch.tensor([7, 5]))

    embedded = SyncNetTask.embed(SimpleNamespace(model=model), batch)

    assert embedded.valid.tolist() == [[True, True, False], [True, False, False]]
    torch.testing.assert_close(embedded.video[0, 1], model.encode_video(video[:1, 3:8])[0])
    torch.testing.assert_close(
        embedded.audio[0, 1], model.encode_audio(model.audio_features(audio), torch.tensor([7]))[0, 0]
    )
