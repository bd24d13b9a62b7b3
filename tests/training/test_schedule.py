import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lipsplit.training.batches import Batches, EpochSampler
from lipsplit.training.schedule import RunState, Schedule
from lipsplit.training.settings import SchedulerSettings, TrainerSettings


def schedule_of(batches_per_epoch=40, trainer=None, **scheduler):
    return Schedule(SchedulerSettings(**scheduler), TrainerSettings(**trainer or {}), batches_per_epoch)


def rates_after(schedule, scores, step=0):
    state, rates = RunState(step), []
    for score in scores:
        schedule.reduce_on_plateau(state, score)
        rates.append(schedule.lr_factor(state))
    return rates


@given(st.lists(st.integers(0, 5), max_size=20), st.integers(0, 3))
def test_reductions_come_when_torchs_do(scores, patience):
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    theirs, expected = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.5, patience, 0), []
    for score in scores:
        theirs.step(score)
        expected.append(optimizer.param_groups[0]["lr"])
    assert rates_after(schedule_of(patience=patience), scores) == expected


def test_the_warm_up_owns_its_steps_and_a_later_reduction_lasts():
    schedule = schedule_of(warmup_steps=1000, patience=0)
    assert rates_after(schedule, [1, 0, 0], step=499) == [0.5] * 3
    assert [schedule.lr_factor(RunState(step, lr_reductions=1)) for step in (1000, 5000)] == [0.5, 0.5]


@pytest.mark.parametrize("accumulation", [1, 4])
def test_the_rate_peaks_at_the_end_of_the_warm_up_and_then_decays(accumulation):
    trainer = {"max_epochs": 100, "accumulate_grad_batches": accumulation}
    schedule = schedule_of(40, trainer, warmup_share=0.1, decay="cosine")
    rates = [schedule.lr_factor(RunState(step)) for step in range(schedule.steps)]

    assert len(rates) == 4000 // accumulation
    assert rates.index(1) + 1 == len(rates) // 10
    assert rates[len(rates) * 55 // 100] == pytest.approx(0.5)
    assert rates[0] > 0 and 0 < rates[-1] < 1e-4


def test_a_time_budget_sets_the_pace():
    schedule = schedule_of(decay="linear", decay_share=0.5, budget_minutes=10)
    assert [schedule.lr_factor(RunState(7, seconds=seconds)) for seconds in (0, 300, 450, 600)] == [1, 1, 0.5, 0]


@given(st.integers(1, 5), st.sampled_from([1, 2, 3]), st.integers(0, 4))
def test_each_epoch_has_every_item_once_wherever_it_is_resumed_and_no_seed_repeats(per_epoch, ranks, resumed_at):
    def batches(done, rank):
        return list(EpochSampler(Batches(list, 6 * per_epoch), 0, per_epoch, 6, lambda: done, rank, ranks))

    epochs = [[i for rank in range(ranks) for batch in batches(done, rank) for i in batch] for done in (0, per_epoch)]

    assert all(sorted(index.item for index in epoch) == list(range(6 * per_epoch)) for epoch in epochs)
    assert len({index.seed for epoch in epochs for index in epoch}) == 12 * per_epoch
    assert batches(resumed_at % per_epoch, 0) == batches(0, 0)[resumed_at % per_epoch :]


@given(st.integers(1, 20), st.integers(1, 7))
def test_validation_counts_each_item_once(items, size):
    chosen = [index.item for batch in Batches(list, items).validation_indices(size) for index in batch]
    assert sorted(chosen) == list(range(items))
