"""Sizes that cannot fit in memory are refused by name, before `--force` moves anything."""

import pytest

import etude
from etude.settings import load
from etude.sweeps import launch
from etude.sweeps.plan import Plan
from etude.sweeps.state import SweepClaim
from etude.training import sizes
from tests.resume.stateful import contents
from tests.support.running import tiny


@pytest.mark.parametrize(
    ("trainer", "key", "more"),
    [
        ("ppo", "hyperparameters.buffer_size", {}),
        ("ppo", "hyperparameters.num_epoch", {}),
        ("ppo", "network_settings.hidden_units", {}),
        ("ppo", "network_settings.memory.memory_size", {"network_settings.memory.sequence_length": 4}),
        ("ppo", "network_settings.memory.sequence_length", {"hyperparameters.batch_size": 2**62}),
        ("ppo", "reward_signals.rnd.network_settings.hidden_units", {}),
        ("ppo", "env_settings.num_envs", {}),
        ("ppo", "env_settings.num_workers", {"env_settings.num_envs": 10**6}),
        ("ppo", "evaluation.episodes", {}),
        ("ppo", "threads", {}),
        ("sac", "hyperparameters.batch_size", {}),
        ("sac", "hyperparameters.train_freq", {}),
        ("dqn", "hyperparameters.n_step", {}),
        ("dqn", "hyperparameters.buffer_size", {"max_steps": 2**62}),
    ],
)
def test_an_absurd_size_leaves_the_earlier_run_in_place(trainer, key, more):
    etude.learn(tiny(behavior={"max_steps": 128}))
    before = contents()
    for size in (10**13, 2**62):
        with pytest.raises(etude.SettingsError, match=rf"GiB\. Lower .*{key.rpartition('.')[2]}"):
            etude.learn(tiny(trainer), force=True, overrides={key: size, **more})
    assert contents() == before


def test_a_buffer_that_the_run_can_never_fill_needs_no_room():
    run = etude.learn(tiny("dqn"), overrides={"hyperparameters.buffer_size": 10**13})
    assert run.results[-1]["learner/replay_size"] == 1024


@pytest.mark.parametrize(("given", "jobs", "warns"), [(None, 2, False), (3, 3, True)])
def test_a_sweep_divides_memory_among_its_jobs(given, jobs, warns, monkeypatch, tmp_path, caplog):
    class Seen(Exception):
        pass

    def announce(record, claim, executor):
        raise Seen(executor.jobs)

    for module in (launch, sizes):
        monkeypatch.setattr(module, "memory_bytes", lambda: 8 * 2**30)
    monkeypatch.setattr(launch, "usable_cores", lambda: 64)
    monkeypatch.setattr(launch, "_announce", announce)
    hyperparameters = {"buffer_size": 10**8}  # 2.6 GiB
    config = tiny(
        "dqn", behavior={"max_steps": 10**8, "hyperparameters": hyperparameters}, sweep={"seeds": 8}
    )
    with pytest.raises(Seen, match=str(jobs)):
        launch.launch_sweep(Plan.of(load(config)), SweepClaim(tmp_path, "s"), jobs=given)
    assert ("Lower --jobs" in caplog.text) == warns
