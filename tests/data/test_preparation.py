import subprocess
import sys

SCRIPT = """
import multiprocessing, os, signal
from lipsplit.data.preparation import worker_loader

if __name__ == "__main__":
    multiprocessing.set_start_method("forkserver")
    loader = worker_loader(abs, [-1, -2], workers=1, persistent=True)
    assert list(loader) == [1, 2]
    (worker,) = multiprocessing.active_children()
    os.kill(worker.pid, signal.SIGTERM)
    assert list(loader) == [1, 2] and multiprocessing.active_children() == [worker]
"""


def test_a_persistent_worker_outlasts_epochs_and_sigterm_but_not_its_parent(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
