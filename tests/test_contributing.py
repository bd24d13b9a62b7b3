"""The contributor's page, run as it is written."""

import json
import re
import shlex
from pathlib import Path

import pytest
from scenes import actor, save_scene

pytest.importorskip("pytorch_lightning", reason="needs the extra 'train'")
pytest.importorskip("loky", reason="needs the extra 'metrics'")

from training_helpers import voice, write

PAGE = (Path(__file__).parents[1] / "docs/contributing.md").read_text(encoding="utf-8")


def test_the_three_examples_run(command, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for content, name in re.findall(r"```(?:python|yaml)\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    for number, split in enumerate(["train", "train", "dev", "test"]):
        first, second = voice(2 * number), voice(2 * number + 1)
        for name, wave in {"a": first, "b": second, "mix": first + second}.items():
            write(tmp_path / f"my_data/{split}/clip{number}/{name}.wav", wave)
    save_scene(tmp_path / "talk.mp4", [actor(0, 2, (0.1, 1.5)), actor(1, 2, (0.5, 1.9))])

    for line in re.findall(r"^lipsplit (.*)", PAGE, re.MULTILINE):
        code, said = command(*shlex.split(line))
        assert code == 0, said

    assert "clip3" in Path("runs/mine_test/items.csv").read_text()
    faces = json.loads(Path("separated/talk/result.json").read_text())["faces"]
    assert len(faces) == 2 and all(face["votes"]["open_mouth"] > 0 for face in faces)
