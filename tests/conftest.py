import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real samples and reference weights, which is not part of the repository."""
    if not (folder := os.environ.get("LIPSPLIT_SAMPLES")):
        pytest.skip("needs the real samples: set LIPSPLIT_SAMPLES to their folder")
    return Path(folder).resolve()
