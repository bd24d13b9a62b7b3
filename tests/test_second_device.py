"""What would run on a GPU, on a stand-in for one. That changes torch for good, so it gets a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")

TESTS = Path(__file__).parent


def test_no_tensor_is_left_on_the_wrong_device():
    marked = [path for path in sorted(TESTS.rglob("*.py")) if "@pytest.mark." + "second_device" in path.read_text()]
    options = ["-p", "second_device", "-p", "no:cacheprovider", "--tb=short", "-m", "second_device"]
    command = [sys.executable, "-m", "pytest", *options, TESTS / "support/on_second_device.py", *marked]

    done = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
