import errno
import itertools
import os

import jax
import numpy as np
import pytest

import jaxmdp as jm
from jaxmdp.runner import driver

FAMILY = jm.zoo.trap()
STEPS = 100_000


@pytest.fixture(scope="module")
def agent():
    return jm.adaptive.partitioned(FAMILY, grid=32, refine=False)


def estimate(state):
    return state.estimate


def run(agent, key=0, theta=0.3, **options):
    options = {"checkpoints": 7, "record": estimate, "tile": 2} | options
    return jm.simulate(key, agent, FAMILY(theta), STEPS, 11, **options)


def assert_same(one, other):
    jax.tree.map(np.testing.assert_array_equal, one, other)


def stop_at(call):
    calls = itertools.count()

    def progress(done, total):
        if next(calls) == call:
            raise KeyboardInterrupt

    return progress


@pytest.fixture
def small_waves(monkeypatch):
    monkeypatch.setattr(driver, "_CPU_WAVE", 2)


def test_waves_change_no_result(agent, request):
    whole = run(agent)
    request.getfixturevalue("small_waves")
    shares = []
    assert_same(run(agent, progress=lambda done, total: shares.append(done / total)), whole)
    assert (shares, shares[-1]) == (sorted(set(shares)), 1)
    assert len(shares) == 9


@pytest.mark.parametrize("call", range(9))
def test_a_run_stopped_anywhere_ends_as_an_unbroken_one(agent, call, small_waves, tmp_path):
    with jm.io.resumable(tmp_path, seconds=0):
        with pytest.raises(KeyboardInterrupt):
            run(agent, progress=stop_at(call))
        calls = []
        resumed = run(agent, progress=lambda *_: calls.append(1))
    assert_same(resumed, run(agent))
    assert len(calls) <= 9 - call


def test_another_run_does_not_take_up_a_checkpoint(agent, small_waves, tmp_path):
    with jm.io.resumable(tmp_path, seconds=0):
        with pytest.raises(KeyboardInterrupt):
            run(agent, progress=stop_at(4))
        others = run(agent, key=1), run(agent, theta=0.8)
    assert_same(others, (run(agent, key=1), run(agent, theta=0.8)))


def test_a_full_disk_leaves_the_last_checkpoint_whole(agent, small_waves, tmp_path, monkeypatch):
    syncs = itertools.count()

    def fill(descriptor):
        if next(syncs) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill)
    with jm.io.resumable(tmp_path, seconds=0):
        with pytest.raises(OSError, match=rf"No space left on device: '{tmp_path}.*\.npz'"):
            run(agent)
        assert [path.suffix for path in tmp_path.iterdir()] == [".npz"]
        resumed = run(agent)
    assert_same(resumed, run(agent))


def test_many_states_are_kept_compact_with_exact_counts(agent, small_waves, monkeypatch):
    monkeypatch.setattr(driver, "_MOST_STATE_BYTES", 100)
    state = run(agent).final_state
    assert state.scores is None
    assert (state.counts.sum((1, 2, 3)) == STEPS).all()
    assert run(agent, keep_state=False).final_state is None


def test_what_cannot_fit_is_refused_with_its_size(agent):
    with pytest.raises(MemoryError, match=r"2,000,000,000 runs would need at least [\d,.]+ GB"):
        jm.simulate(0, agent, FAMILY(0.3), 10**6, 2 * 10**9, checkpoints=10**4)


def test_new_values_compile_nothing(agent, small_waves):
    run(agent)
    compiled = []

    def listen(event, seconds, **_):
        compiled.append(event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        other = jm.adaptive.partitioned(FAMILY, grid=32, refine=False, bias=2.0)
        run(other, key=5, theta=0.6)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not any(compiled)


def paying(cost):
    def step(state, key, action):
        return jm.Step(0, 0, cost=cost)

    return jm.Simulator(lambda key: (0, 0), step, num_actions=1, num_observations=1)


def test_runs_with_equal_arrays_keep_apart(tmp_path):
    idle = jm.psr.FiniteController([0], [[0]])
    for _ in range(2):
        with jm.io.resumable(tmp_path, seconds=0):
            runs = [jm.simulate(0, idle, paying(cost), 100) for cost in (1.0, 2.0)]
        assert [one.average_cost[0] for one in runs] == [1, 2]


def test_a_static_setting_names_a_checkpoint(tmp_path):
    for concave in (True, False):
        agent = jm.adaptive.partitioned(FAMILY, grid=32, refine=False, bias=3.0, concave=concave)
        with jm.io.resumable(tmp_path, seconds=0):
            kept = run(agent)
    assert_same(kept, run(agent))
