import os
import runpy
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

# The tests run one to a core, and so do the commands that they start.
os.environ["OMP_NUM_THREADS"] = "1"
# No test, nor any command that one starts, downloads the default separator.
os.environ["LIPSPLIT_DEFAULT"] = "fast"
OFFLINE_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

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
        yield driver.chromium.launch(executable_path=chromium, args=OFFLINE_BROWSER)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")
    runpy.run_path(str(Path(__file__).parents[1] / "scripts/dave_stand_ins.py"))["write_stand_ins"](folder)
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `lipsplit` in an empty folder, and gives its exit code and its messages."""
    from lipsplit.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["lipsplit"])

    def run(*arguments):
        try:
            code = main(list(map(str, arguments))) or 0
        except SystemExit as stop:
            code = stop.code
        return code, " ".join(capsys.readouterr().err.split())

    return run
