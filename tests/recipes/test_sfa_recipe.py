import hashlib
import importlib
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import soundfile
from training_helpers import REPOSITORY, voice, write

from lipsplit.data.corpora.libri2mix import libri2mix as read_libri2mix
from lipsplit.errors import InputError
from lipsplit.progress import no_progress
from lipsplit.scoring.metric_table import COLUMNS

RECIPE = REPOSITORY / "recipes/sfa"


@pytest.fixture
def module(monkeypatch):
    """Imports the recipe's files, whose names other recipes use too."""
    monkeypatch.syspath_prepend(RECIPE)
    for name in (names := [path.stem for path in RECIPE.glob("*.py")]):
        monkeypatch.delitem(sys.modules, name, raising=False)
    yield importlib.import_module
    for name in names:
        sys.modules.pop(name, None)


def recipe(folder, *arguments):
    return subprocess.run([sys.executable, RECIPE / "run.py", *arguments], cwd=folder, capture_output=True, text=True)


def test_the_small_mode_runs_every_stage_and_a_rerun_repeats_none(shared, tmp_path):
    runs = tmp_path / "my runs, [1]"
    first = recipe(tmp_path, "--small", shared, "--runs", runs)

    assert first.returncode == 0, first.stderr
    for system in ("separator_remix", "separator_remix_dynamic"):
        with zipfile.ZipFile(runs / "sfa" / system / "test/submission_track2_test.zip") as submission:
            assert len(submission.namelist()) == 12
    rows = [line.split(" | ") for line in (runs / "sfa/tables.md").read_text().splitlines() if "| remix |" in line]
    assert len(rows) == 4 and all(0 < int(row[2]) < 42 and np.isfinite(float(row[3])) for row in rows)

    again = recipe(tmp_path, "--small", shared, "--runs", runs, "libri2mix", "separator", "matcher", "fine_tune")
    assert again.stderr.count("has finished already") == 5 and "Fetching" not in again.stderr


@pytest.mark.parametrize(
    ("stages", "message"), [(["fine_tune"], r"no challenge data here.*--small"), (["matcher"], r"lrs3.*--faces")]
)
def test_what_cannot_be_fetched_is_asked_for_before_any_training(module, tmp_path, stages, message):
    with pytest.raises(InputError, match=message):
        module("run").Recipe(stages, tmp_path, tmp_path, tmp_path, 1, {"avclip_lrs3": {}}, None, "lrs3").check()


def test_no_stage_may_start_from_a_run_that_was_cut_short(module):
    run = module("run")
    options = run.recipe_parser("", run.STAGES, run.STEPS).parse_args(["--set", "avclip_lrs3", "trainer.max_time=1"])
    with pytest.raises(InputError, match="unfinished run"):
        run.read_recipe(options, "sfa", run.STAGES, run.STEPS, [], None)


def test_both_is_a_mean_over_items_and_trained_remixes_do_not_count(module, tmp_path):
    scores = [("mix/1", 0.1), ("mix/2", 0.1), ("mix/3", 0.1), ("remix/held", 0.5), ("remix/heard", 0.0)]
    others = [name for name in COLUMNS if name != "cer"]
    rows = [f"track1/dev/{name}/s1,track1,{name.split('/')[0]},{cer}" for name, cer in scores]
    (tmp_path / "items.csv").write_text("\n".join([",".join(["key,track,scene,cer", *others]), *rows]))

    module("tables").write_tables(tmp_path / "tables.md", {"dev": {"SFA": tmp_path}}, {"remix/held"}, "")

    assert f"| SFA | both | 4 |{' - |' * 8} 20.00 |" in (tmp_path / "tables.md").read_text()


@pytest.fixture
def origin(module, tmp_path):
    """Serves LibriSpeech and the lists from this machine, and drops the first download of each file half way."""
    files, asked = {}, []
    for part in ("dev-clean", "train-clean-360"):
        with tarfile.open(tmp_path / "part.tar.gz", "w:gz") as tar:
            for number, samples in (1, 3000), (2, 2000):
                tar.add(
                    write(tmp_path / "a.flac", voice(number, samples)),
                    f"LibriSpeech/{part}/{number}/7/{number}-7-0.flac",
                )
        files[f"/{part}.tar.gz"] = (tmp_path / "part.tar.gz").read_bytes()
        files[f"/libri2mix_{part}.csv"] = (
            "mixture_ID,source_1_path,source_1_gain,source_2_path,source_2_gain,noise_path,noise_gain\n"
            f"1-7-0_2-7-0,{part}/1/7/1-7-0.flac,0.5,{part}/2/7/2-7-0.flac,2.0,cv/noise.wav,1.1\n"
        ).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            rest = files[self.path][int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) :]
            self.send_response(206)
            self.send_header("Content-Length", len(rest))
            self.end_headers()
            self.wfile.write(rest if self.path in asked else rest[: len(rest) // 2])
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        digests = {name[1:-7]: hashlib.sha256(data).hexdigest() for name, data in files.items() if "tar" in name}
        yield module("libri2mix").Origin(address, address, digests)
        server.shutdown()


def test_libri2mix_is_made_through_broken_downloads(module, origin, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    make, data = module("libri2mix").make_libri2mix, tmp_path / "data"
    for _ in range(4):
        with pytest.raises(InputError, match="rerun to carry on"):
            make(data, origin, no_progress)
    with pytest.raises(InputError, match="checksum"):
        make(data, origin._replace(digests={"train-clean-360": "0"}), no_progress)
    make(data, origin, no_progress)

    (mixture,) = read_libri2mix(data / "libri2mix", "train-360").test
    np.testing.assert_allclose(soundfile.read(mixture.sources[1].path)[0], 2 * voice(2, 2000), atol=2e-4)
    np.testing.assert_allclose(
        soundfile.read(mixture.path)[0], 0.5 * voice(1, 3000)[:2000] + 2 * voice(2, 2000), atol=2e-4
    )
