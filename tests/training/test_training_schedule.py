import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.training.batches import Batches, TrainingPicks
from lipsplit.training.plan import Plan
from lipsplit.training.schedule import Schedule, Standing


def rates_after(schedule, scores, step=0):
    standing, rates = Standing(step), []
    for score in scores:
        schedule.note_validation(standing, score)
        rates.append(schedule.rate(standing))
    return rates


@pytest.mark.parametrize(("patience", "bad_validations"), [(1, 2), (3, 4)])
def test_a_flat_score_halves_the_rate(patience, bad_validations):
    rates = rates_after(Schedule(100, patience=patience), [1.0] * (bad_validations + 1))
    assert rates == [1] * bad_validations + [0.5]


@given(st.lists(st.integers(0, 5), max_size=20), st.integers(0, 3))
def test_cuts_come_when_torchs_do(scores, patience):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    theirs, expected = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.5, patience, 0), []
    for score in scores:
        theirs.step(score)
        expected.append(optimizer.param_groups[0]["lr"])
    assert rates_after(Schedule(100, patience=patience), scores) == expected


def test_the_warm_up_owns_its_steps_and_a_later_cut_lasts():
    schedule = Schedule(math.inf, warmup_steps=1000, patience=0)
    assert rates_after(schedule, [1, 0, 0], step=499) == [0.5] * 3
    assert [schedule.rate(Standing(step, cuts=1)) for step in (1000, 5000)] == [0.5, 0.5]


@pytest.mark.parametrize("accumulation", [1, 4])
def test_avclips_rate_peaks_a_tenth_of_the_way(configure, accumulation):
    config = configure("experiment=avclip_lrs3", f"trainer.accumulate_grad_batches={accumulation}")
    plan = Plan.read(config.trainer, batches_per_epoch=40)
    rates = [Schedule(plan.steps, **config.scheduler).rate(Standing(step)) for step in range(plan.steps)]

    assert plan.steps == 4000 // accumulation
    assert rates.index(1) + 1 == plan.steps // 10
    assert rates[plan.steps * 55 // 100] == pytest.approx(0.5)
    assert rates[0] > 0 and 0 < rates[-1] < 1e-4


def test_a_time_budget_sets_the_pace():
    schedule = Schedule(math.inf, decay="linear", decay_share=0.5, budget_minutes=10)
    assert [schedule.rate(Standing(7, seconds)) for seconds in (0, 300, 450, 600)] == [1, 1, 0.5, 0]


def test_validation_every_so_many_steps_runs_across_epochs(configure):
    plan = Plan.read(configure("trainer.val_check_interval=4000", "trainer.max_epochs=3").trainer, 3000)
    assert [plan.stretch_from(step).stop for step in (0, 3000, 4000, 8000)] == [4000, 4000, 8000, 9000]


@given(st.integers(1, 5), st.sampled_from([1, 2, 3]), st.sampled_from([1, 2]))
def test_each_epoch_has_every_item_once_and_no_draws_repeat(per_epoch, ranks, accumulation):
    items = per_epoch * accumulation * 6
    batches = Batches(list, items)
    picks = [
        pick
        for rank in range(ranks)
        for batch in TrainingPicks(batches, 0, range(2 * per_epoch), per_epoch, accumulation, 6, rank, ranks)
        for pick in batch
    ]
    for epoch in (0, 1):
        assert sorted(pick.item for pick in picks if pick.seed[1] == epoch) == list(range(items))
    assert len({pick.seed for pick in picks}) == 2 * items


@given(st.integers(1, 20), st.integers(1, 7))
def test_validation_counts_each_item_once(items, size):
    picks = [pick.item for batch in Batches(list, items).validation_picks(size) for pick in batch]
    assert sorted(picks) == list(range(items))


def test_the_experiments_have_the_papers_settings(configure):
    separator, matcher = configure("experiment=separator_libri2mix"), configure("experiment=avclip_lrs3")

    assert (separator.data.segment_seconds, separator.data.batch_size, separator.trainer.max_epochs) == (4, 2, 100)
    assert separator.optimizer == {"_target_": "torch.optim.Adam", "lr": 5e-4}
    assert (separator.scheduler.patience, separator.scheduler.factor) == (1, 0.5)
    assert (matcher.data.batch_size, matcher.optimizer.lr, matcher.optimizer._target_) == (
        128,
        1e-4,
        "torch.optim.AdamW",
    )
    tuned = [configure(f"experiment={name}_remix") for name in ("separator", "avclip")]
    assert [config.optimizer.lr for config in tuned] == [1e-4, 1e-5]
    assert tuned[0].data.validation_share == tuned[1].data.validation_share
