"""What every Hydra command shares, on a job that only reports its config."""

import pickle
import sys
from types import SimpleNamespace

import cloudpickle
import pytest
from hydra.experimental.callback import Callback
from hydra.utils import instantiate
from omegaconf import OmegaConf

from lipsplit.cli import jobs

seen = SimpleNamespace()


def run(config, progress):
    seen.command_line = sys.argv
    return instantiate(config.x) if OmegaConf.is_config(config.x) else config.x


class Sweeper(Callback):
    """Sees a job as launchers and sweepers do."""

    def on_job_start(self, config, *, task_function, **_):
        seen.task = cloudpickle.dumps(task_function)

    def on_job_end(self, config, job_return, **_):
        seen.values.append(job_return.return_value)


@pytest.fixture
def values(command, monkeypatch):
    """Runs the job with these overrides, and gives what each of its runs returned."""
    monkeypatch.setitem(sys.modules, "probe", SimpleNamespace(run=run, Sweeper=Sweeper))
    monkeypatch.setitem(jobs.JOBS, "job", jobs.Job("probe", None, ""))

    def values(*arguments):
        seen.values = []
        assert command("job", *arguments, "+y=base", "+hydra.callbacks.probe._target_=probe.Sweeper") == (0, "")
        return seen.values

    return values


@pytest.mark.parametrize(
    "text",
    ["/数据/a b (1)", "英文", "/home/josé/x", "C:\\数据\\", "it's [new]", "[旧] a/b", "runs/a,b", "a(1)", "~/a=b#1"],
)
def test_a_value_needs_only_the_shells_quotes(values, text):
    assert values(f"+x={text}") == [text]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1e-3", 1e-3),
        ("null", None),
        ("'英文, 1'", "英文, 1"),
        ("a\\,b/c", "a,b/c"),
        ("${y}/数据", "base/数据"),
        ("${oc.select:none,a/b}", "a/b"),
        ("[1, 英文, 'a,b', /数据/${y} (1)]", [1, "英文", "a,b", "/数据/base (1)"]),
        ("{n: 2, root: /数据, more: [中文]}", {"n": 2, "root": "/数据", "more": ["中文"]}),
    ],
)
def test_hydras_own_syntax_keeps_its_meaning(values, typed, meant):
    assert values(f"+x={typed}") == [meant]


@pytest.mark.parametrize(
    ("typed", "meant"), [("range(2)", [0, 1]), ("英文,/a (1),3", ["英文", "/a (1)", 3]), ("choice(英,2)", ["英", 2])]
)
def test_a_sweep_gets_each_runs_value(values, typed, meant):
    assert values("-m", f"+x={typed}") == meant


@pytest.mark.filterwarnings("error")
def test_a_users_own_target_is_built_without_a_warning(values):
    assert values("+x={_target_: fractions.Fraction, numerator: 1, denominator: 2}") == [0.5]


def test_a_job_runs_after_pickling_and_further_ranks_repeat_what_was_typed(values, monkeypatch):
    monkeypatch.setattr("sys.argv", ["lipsplit", "job", "+x=英文"])
    values("+x=英文")
    assert pickle.loads(seen.task)(OmegaConf.create({"x": 7})) == 7
    assert seen.command_line == ["lipsplit", "job", "+x=英文"]
