"""What would run on a GPU, on a stand-in for one. That changes torch for good, so it gets a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")

TESTS = Path(__file__).parents[1]
REPEATED = {
    "core/on_second_device.py": [""],
    "core/test_infer.py": ["::test_each_speaker_gets_their_voice_with_landmarks_or_without"],
    "dave/test_dave_commands.py": [
        "::test_infer_enhances_only_the_recording_and_announces_its_stand_ins",
        "::test_syncnet_is_fine_tuned_from_its_checkpoint_and_then_needs_its_scale_again",
    ],
    "losses/test_dave_stages.py": ["::test_each_stage_starts_from_the_one_before"],
    "scoring/test_score_models.py": ["::test_similarity_is_to_the_mean_of_all_remix_sources_of_the_speaker"],
    "training/test_avclip_training.py": [
        "::test_remix_trains_on_each_source_once_in_sync_and_validates_on_separated_speech",
        "::test_a_run_with_dropout_and_spoilt_videos_resumes_exactly",
    ],
    "training/test_starter.py": ["::test_it_resumes_exactly_and_names_missing_noise"],
}


def test_no_tensor_is_left_on_the_wrong_device():
    chosen = [f"{TESTS / file}{name}" for file, names in REPEATED.items() for name in names]
    command = [sys.executable, "-m", "pytest", "-p", "second_device", "-p", "no:cacheprovider", "--tb=short", *chosen]

    done = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
