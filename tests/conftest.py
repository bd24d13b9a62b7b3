import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# The tests run one to a core, and so do the commands that they start.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real samples and reference weights, which is not part of the repository."""
    if not (folder := os.environ.get("LIPSPLIT_SAMPLES")):
        pytest.skip("needs the real samples: set LIPSPLIT_SAMPLES to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, to drive a browser")
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)
