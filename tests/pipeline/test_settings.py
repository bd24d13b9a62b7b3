"""A pipeline's file is validated before any work starts."""

import pytest
import yaml

import lipsplit
from lipsplit.errors import ConfigError
from lipsplit.pipeline.settings import read_settings

PIPELINE = """name: mine
separator: lipsplit:small_gridnet
window_seconds: 4
overlap_seconds: 0.8
votes:
  lips:
    weights: lipsplit:avclip_landmarks
    options:
      max_lag_frames: 10
"""


def load(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return lipsplit.load(tmp_path / "mine.yaml", device="cpu")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("window_seconds: 4", "window_seconds: long", "window_seconds must be a valid number, not 'long'"),
        ("window_seconds: 4", "window_second: 4", "window_second is not a setting"),
        ("window_seconds: 4", "window_seconds: 4\nwindow_seconds: 8", r"line 4 \(window_seconds: 8\).*set twice"),
        ("window_seconds: 4", "window_seconds: 4: 5", r"line 3 \(window_seconds: 4: 5\) is not valid YAML"),
        ("max_lag_frames: 10", "max_lag_frames: -1", "votes.lips.options.max_lag_frames must be greater"),
        ("max_lag_frames: 10", "max_lag: 10", "votes.lips.options.max_lag is not a setting"),
        ("  lips:", "  hands:", "the kind hands is unknown"),
        ("name: mine", "name: mine\ncosts: {temperature: 0}", "costs.temperature must be greater than 0"),
        (PIPELINE, "", "must be keys with values"),
    ],
)
def test_a_wrong_setting_names_its_key_or_line(tmp_path, right, wrong, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, PIPELINE.replace(right, wrong))


def test_a_number_in_quotes_is_that_number(tmp_path):
    (vote,) = load(tmp_path, PIPELINE.replace(": 10", ': "10"')).votes
    assert vote.scorer.max_lag_frames == 10


def test_two_votes_may_be_of_one_kind():
    settings = yaml.safe_load(PIPELINE)
    settings["votes"]["in_step"] = {"kind": "lips", "weights": "lipsplit:avclip_landmarks", "weight": 0.5}
    pipeline = lipsplit.load(settings, device="cpu")
    assert [(vote.name, vote.scorer.max_lag_frames) for vote in pipeline.votes] == [("lips", 10), ("in_step", 0)]
    assert {"matcher", "matcher in_step"} < pipeline.models.keys()


def test_the_released_pipeline_and_scales_still_load(shared):
    released = shared / "released/e8866b3"
    assert [vote.name for vote in lipsplit.load(released / "pipeline.yaml", device="cpu").votes] == ["lips", "voice"]
    settings = read_settings("dave").changed(
        separator="lipsplit:small_gridnet", scales=str(released / "dave_scales"), votes={"keypoints": {}}, enhance={}
    )
    assert lipsplit.load(settings.model_dump(), device="cpu").votes[0].scale == pytest.approx(0.1168026)
