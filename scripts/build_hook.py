"""Puts MediaPipe's two face models into the package when it is built, also for editable installs.

They come out of one fixed wheel, because depending on it would pin NumPy below 2 and pull in JAX.
"""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

REQUIREMENT = "mediapipe==0.10.21"
PLATFORM = ["--platform=manylinux_2_28_x86_64", "--python-version=3.11", "--implementation=cp", "--abi=cp311"]
WHEEL_SHA256 = "05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3"
MEMBERS = [
    "mediapipe/modules/face_detection/face_detection_full_range_sparse.tflite",
    "mediapipe/modules/face_landmark/face_landmark.tflite",
    "mediapipe-0.10.21.dist-info/LICENSE",
]


class FaceModels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "src/lipsplit/weights/mediapipe")
        if all((folder / Path(member).name).exists() for member in MEMBERS):
            return
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
            subprocess.run([*download, *PLATFORM, "--dest", scratch, REQUIREMENT], check=True)
            (wheel,) = Path(scratch).glob("*.whl")
            if hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
                raise RuntimeError(f"{wheel.name} does not have the expected SHA-256, {WHEEL_SHA256}")
            with zipfile.ZipFile(wheel) as archive:
                for member in MEMBERS:
                    Path(archive.extract(member, scratch)).replace(folder / Path(member).name)
