"""Runs that begin with the weights of another."""

import shutil

import pytest

import etude
from etude.analysis.groups import group_by_seed
from etude.training.starting import COPY_VARIABLE
from tests.support.running import clockless, tiny, weights
from tests.support.scoring import as_run, untrained


def short(trainer="ppo", env="CartPole-v1", seed=1):
    return tiny(trainer, env, {"max_steps": 128}, {"seed": seed})


def test_the_saved_settings_repeat_a_fine_tuned_run_after_its_source_has_trained_on():
    base = etude.learn(short(), run_id="base")
    tuned = etude.learn(short(seed=2), run_id="tuned", initialize_from="base")
    assert [len(group.runs) for group in group_by_seed([base, tuned])] == [1, 1]
    etude.learn(run_id="base", resume=True, overrides={"max_steps": 256})
    for run_id, or_start in (("again", False), ("requeued", True)):
        again = etude.learn(tuned.path / "configuration.yaml", run_id=run_id, resume_or_start=or_start)
        assert (clockless(again.path), weights(again.path)) == (clockless(tuned.path), weights(tuned.path))


def test_a_resume_needs_no_source_and_a_repeat_names_it(caplog):
    base = etude.learn(short(), run_id="base")
    tuned = etude.learn(short(), run_id="tuned", initialize_from="base")
    source = str(base.checkpoints[-1])
    shutil.rmtree(base.path)
    etude.learn(run_id="tuned", resume=True, overrides={"max_steps": 256})
    assert "init_path" not in caplog.text
    assert tuned.settings["behaviors"]["Agent"]["init_path"] == source
    with pytest.raises(etude.RunStateError, match="base/checkpoints/128"):
        etude.learn(tuned.path / "configuration.yaml", run_id="again")


def test_a_trial_on_a_node_saves_the_source_and_not_its_copy(monkeypatch, tmp_path):
    copy = as_run(untrained(short()), "copy")
    monkeypatch.setenv(COPY_VARIABLE, str(copy))
    source = str(tmp_path / "on the driver")
    run = etude.learn(short(), overrides={"init_path": source, "hyperparameters.learning_rate": 0})
    assert run.settings["behaviors"]["Agent"]["init_path"] == source
    assert weights(run.path).items() >= {it for it in weights(copy).items() if it[0].startswith("actor/")}


@pytest.mark.parametrize(
    ("before", "now", "words"),
    [
        ("dqn", "ppo", "action values, and ppo reads them as logits"),
        ("ppo", "dqn", "gives logits"),
        ("sac", "ppo", ""),
    ],
)
def test_discrete_heads_that_mean_different_things_get_a_warning(before, now, words, caplog):
    etude.learn(short(now), initialize_from=as_run(untrained(short(before))))
    assert words in caplog.text and ("head" in caplog.text) == bool(words)


def test_continuous_heads_that_differ_are_refused():
    source = as_run(untrained(short("sac", "Pendulum-v1")))
    with pytest.raises(etude.SettingsError, match="sac's squashed head, and ppo has a gaussian one"):
        etude.learn(short("ppo", "Pendulum-v1"), initialize_from=source)
    assert not source.with_name("ppo").exists()
