"""Trackers on runs with several behaviors."""

import pytest

import etude
from etude.trackers import MLflow, Wandb
from tests.agents.test_commands import REWARD, chase
from tests.support.several import of
from tests.support.tracking import EndsAt, mlflow_runs, wandb_runs


@pytest.mark.slow
def test_each_behavior_has_keys_of_its_own_and_a_resume_loses_no_row(tmp_path):
    store = f"sqlite:///{tmp_path}/mlflow.db"
    with pytest.raises(KeyboardInterrupt):
        etude.learn(chase(), callbacks=[Wandb(), MLflow(store), EndsAt(256)])
    run = etude.learn(chase(), resume=True, callbacks=[Wandb(), MLflow(store)])
    [found], [(_, metrics)] = wandb_runs().values(), mlflow_runs(store)
    assert REWARD not in metrics
    for name, reward in (("Runner", 4), ("Chaser", -8)):
        key, expected = f"{name}/{REWARD}", [reward] * len(of(run.results, name))
        assert (
            [value for _, value in metrics[key]]
            == [row[key] for row in found["rows"] if key in row]
            == expected
        )


def test_a_lone_trained_behavior_has_no_prefix():
    config = chase()
    config["behaviors"]["Chaser"] = {"policy": "random"}
    etude.learn(config, callbacks=[Wandb()])
    [found] = wandb_runs().values()
    assert {row[REWARD] for row in found["rows"]} == {4}
