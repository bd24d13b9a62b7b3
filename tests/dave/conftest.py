import runpy
from pathlib import Path

import pytest

from lipsplit.cli.main import main


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand_ins")
    runpy.run_path(str(Path(__file__).parents[2] / "scripts/dave_stand_ins.py"))["write_stand_ins"](folder)
    return folder


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs `lipsplit` in an empty folder, and gives its exit code and its messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["lipsplit"])

    def run(*arguments):
        try:
            code = main(list(map(str, arguments))) or 0
        except SystemExit as stop:
            code = stop.code
        return code, " ".join(capsys.readouterr().err.split())

    return run
