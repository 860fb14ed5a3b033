from pathlib import Path

import pytest

import etude
from tests.analysis.made_runs import make_run

DQN = {"trainer_type": "dqn"}


def labels(*changes):
    for group, own in enumerate(changes):
        for seed in (1, 2):
            make_run(Path("results", f"{group}-{seed}"), [1], seed=seed, **own)
    return [row["label"] for row in etude.compare("results")]


def tuned(**values):
    return {"behavior": {"hyperparameters": values}}


def curious(strength):
    return {"behavior": {"reward_signals": {"curiosity": {"gamma": 0.99, "strength": strength}}}}


def wind(written):
    return {"environment_parameters": {"wind": written}}


LESSONS = {"curriculum": [{"name": "calm", "value": 0}, {"name": "gale", "value": 9}]}
UNIFORM = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0, "max_value": 9}}
PLAIN = {"behavior": {"reward_signals": {"extrinsic": {"gamma": 0.99}}}}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{}], ["0-{1,2}"]),
        ([{}, {"behavior": DQN, "learning_rate": 0.5}], ["PPO", "DQN"]),
        (
            [{"learning_rate": 0.1}, {"learning_rate": 0.2}, {"behavior": DQN}],
            ["PPO, learning_rate=0.1", "PPO, learning_rate=0.2", "DQN"],
        ),
        ([tuned(batch=64, rate=1e-5), tuned(batch=128, rate=1e-3)], ["rate=1e-05", "rate=0.001"]),
        ([tuned(a=1, b=1), tuned(a=99, b=2), tuned(a=99, b=3)], ["b=1", "b=2", "b=3"]),
        (
            [tuned(a=a, b=b) for a in (1, 9) for b in (1, 2)],
            ["a=1, b=1", "a=1, b=2", "a=9, b=1", "a=9, b=2"],
        ),
        ([tuned(a=0.00123456789), tuned(a=0.9995)], ["a=0.00123", "a=0.9995"]),
        ([tuned(a=0.123456789), tuned(a=0.123456788)], ["a=0.123456789", "a=0.123456788"]),
        ([tuned(a=1), tuned(a=1, target_kl=0.1)], ["no target_kl", "target_kl=0.1"]),
        (
            [{"behavior": {"memory": {"size": 8, "length": 4}}}, {}],
            ["memory", "no memory"],
        ),
        (
            [curious(0.1), curious(0.2), PLAIN],
            ["curiosity, strength=0.1", "curiosity, strength=0.2", "no curiosity"],
        ),
        ([{}, {"environment_parameters": {"wind": 3}}], ["no wind", "wind=3"]),
        ([wind(LESSONS), wind(3)], ["wind=curriculum", "wind=3"]),
        ([wind(LESSONS), wind({"value": 3, "target": "air"})], ["wind=curriculum", "wind=3"]),
        ([wind(LESSONS), wind(UNIFORM), {}], ["wind=curriculum", "wind=uniform", "no wind"]),
        ([{}, {"behavior": DQN, "env": "B"}], ["PPO", "DQN"]),
        (
            [{}, {"behavior": {"init_path": str(Path("/home/me/results/a/checkpoints/5").absolute())}}],
            ["no init_path", "init_path=a/checkpoints/5"],
        ),
    ],
)
def test_a_label_names_only_what_differs_most(changes, expected):
    assert labels(*changes) == expected


def test_a_label_holds_across_environments_even_if_each_has_its_own_tuning():
    changes = [
        {"env": env, "behavior": behavior, "learning_rate": rate}
        for (env, behavior), rate in zip(
            [("A", {}), ("A", DQN), ("B", DQN), ("B", {})], [1, 2, 3, 4], strict=True
        )
    ]
    assert labels(*changes) == ["PPO", "DQN", "PPO", "DQN"]


def test_a_setting_that_only_one_environment_has_still_names_its_groups():
    assert labels(curious(0.1), curious(0.2), PLAIN | {"env": "B"})[:2] == ["strength=0.1", "strength=0.2"]


def test_runs_with_one_id_go_by_their_paths():
    paths = [make_run(Path(it, "a").resolve(), [1], learning_rate=len(it)).path for it in ("old", "newer")]
    assert [row["label"] for row in etude.compare(*paths)] == list(map(str, paths))


def test_a_lone_run_keeps_its_id_unless_a_sweep_made_that_up():
    for name, rate in [("0-seed1", 0.1), ("1-seed1", 0.2)]:
        make_run(Path("results/s", name), [1], learning_rate=rate)
    assert [row["label"] for row in etude.compare("s")] == ["s/0-seed1", "s/1-seed1"]
    Path("results/s/sweep.json").write_text("{}")
    assert [row["label"] for row in etude.compare("s")] == ["learning_rate=0.1", "learning_rate=0.2"]
