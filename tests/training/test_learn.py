"""Training from Python: spaces, parameters, results and callbacks."""

import csv
import json
import re
from pathlib import Path

import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import etude
from tests.support.probes import AddsKeys, Collect
from tests.support.running import ROOT, TRAINERS, clockless, rows, status, support, tiny, weights

RECORDING = support("probes.py:Recording")


def lessons(*values, **criteria):
    steps = [
        {"name": f"at {value}", "value": value, "completion_criteria": criteria} for value in values[:-1]
    ]
    return {"curriculum": [*steps, {"name": "last", "value": values[-1]}]}


@pytest.mark.parametrize("trainer", TRAINERS)
def test_every_trainer_reports_the_same_keys_and_repeats_with_its_seed(trainer):
    first, again, other = (
        etude.learn(tiny(trainer, env_settings={"seed": seed}), run_id=name).path
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert (clockless(first), weights(first)) == (clockless(again), weights(again))
    assert clockless(first) != clockless(other)
    assert [(row["timesteps_total"], row["done"]) for row in rows(first)] == [
        (256, False),
        (512, False),
        (768, False),
        (1024, True),
    ]
    for row in rows(first):
        assert all(
            row[f"timers/{phase}_{unit}"] > 0
            for phase in ("sample", "learn")
            for unit in ("time_ms", "throughput")
        )
        assert row["episode_reward_min"] <= row["episode_reward_mean"] <= row["episode_reward_max"]
        assert {
            "learner/value_mean",
            "learner/learning_rate",
            "episode_reward_last100",
            "timestamp",
        } <= row.keys()


@pytest.mark.parametrize(
    ("trainer", "observe", "act"),
    [
        ("ppo", "nested", "nested"),
        ("sac", "nested", "nested"),
        ("dqn", "nested", "discrete"),
        ("ppo", "scalar", "scalar"),
        ("ppo", "discrete", "multi_binary"),
    ],
)
def test_every_kind_of_space(trainer, observe, act):
    """The environment itself checks that each action is in its space."""
    behavior = {"max_steps": 256, "network_settings": {"normalize": True}}
    config = tiny(
        trainer, support("probes.py:AnySpaces"), behavior, {"env_kwargs": {"observe": observe, "act": act}}
    )
    [row] = etude.learn(config).results
    assert row["learner/updates"] > 0
    assert (row["episodes_this_iter"], row["episode_reward_mean"], row["episode_reward_last100"]) == (
        0,
        None,
        None,
    )


@pytest.mark.parametrize(
    ("observe", "act", "message"),
    [
        ("text", "box", r"observation_space\['words'\] is a Text"),
        ("box", "sequence", "action_space is a Sequence"),
    ],
)
def test_other_spaces_are_refused_by_name(observe, act, message):
    config = tiny(
        env=support("probes.py:AnySpaces"), env_settings={"env_kwargs": {"observe": observe, "act": act}}
    )
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(config)
    assert not Path("results").exists()


def test_what_each_reset_receives():
    parameters = {
        "level": lessons(1, 2, measure="reward", threshold=2.5, min_lesson_length=60),
        "wind": {
            "target": "options.weather.wind",
            "sampler_type": "uniform",
            "sampler_parameters": {"min_value": 3, "max_value": 4},
        },
    }
    collect = Collect()
    run = etude.learn(tiny(env=RECORDING, environment_parameters=parameters), callbacks=[collect])
    _probe, *resets = map(json.loads, Path("resets.jsonl").read_text().splitlines())
    assert len(resets) == run.results[-1]["episodes_total"] + 4 == 344
    winds = [reset["options"]["weather"]["wind"] for reset in resets]
    assert len({reset["seed"] for reset in resets}) == len(set(winds)) == len(resets)
    assert all(3 <= wind <= 4 for wind in winds)
    assert [reset["level"] for reset in resets] == [1] * 88 + [
        2
    ] * 256  # the second iteration passes the lesson
    assert [dict(episode.parameters) for episode in collect.episodes] == [
        {"level": reset["level"], "wind": wind} for reset, wind in zip(resets[:-4], winds, strict=False)
    ]
    assert [episode.env_index for episode in collect.episodes[:8]] == [0, 1, 2, 3, 0, 1, 2, 3]
    last = run.results[-1]
    assert (last["episode_reward_mean"], last["episode_len_mean"], last["info/success"]) == (3, 3, 1)
    assert (last["lesson/level"], last["parameters/level/mean"]) == (1, 2)
    assert "info/note" not in last
    assert status(run.path)["lessons"] == {"level": {"lesson_num": 1, "name": "last"}}


def test_two_seeds_share_no_episode():
    for seed in (1, 2):
        etude.learn(tiny(env=RECORDING, env_settings={"seed": seed}), run_id=str(seed))
    seeds = [json.loads(line)["seed"] for line in Path("resets.jsonl").read_text().splitlines()]
    assert len(set(seeds)) == len(seeds) > 600


@pytest.mark.parametrize(("require_reset", "levels"), [(False, [1, 1, 2, 2, 2]), (True, [1, 2, 2, 2])])
def test_require_reset_cuts_episodes_and_keeps_them_out_of_the_statistics(require_reset, levels):
    parameters = {"level": lessons(1, 2, measure="progress", threshold=0.2, require_reset=require_reset)}
    collect = Collect()
    config = tiny(
        env=RECORDING, env_settings={"env_kwargs": {"length": 50}}, environment_parameters=parameters
    )
    etude.learn(config, callbacks=[collect])
    assert [episode.parameters["level"] for episode in collect.episodes if episode.env_index == 0] == levels
    assert {episode.length for episode in collect.episodes} == {50}


@pytest.mark.parametrize(
    ("trainer", "change"),
    [
        ("ppo", {"network_settings.deterministic": True}),
        ("ppo", {"network_settings.weight_init": "lecun"}),
        ("ppo", {"hyperparameters.value_coef": 0.01}),
        ("ppo", {"hyperparameters.max_grad_norm": 100}),
        ("dqn", {"hyperparameters.double_q": False}),
        ("dqn", {"hyperparameters.n_step": 3}),
        ("dqn", {"hyperparameters.max_grad_norm": 1e-3}),
        ("dqn", {"hyperparameters.target_update_interval": 10**6}),
    ],
    ids=str,
)
def test_a_setting_reaches_the_weights(trainer, change):
    config = tiny(trainer, behavior={"max_steps": 256})
    plain, changed = etude.learn(config, run_id="plain"), etude.learn(config, overrides=change)
    assert weights(plain.path) != weights(changed.path)


def test_parameters_reach_the_physics():
    weak, strong = (
        etude.learn(tiny(environment_parameters={"force_mag": force}), run_id=str(force)).results[0][
            "episode_len_mean"
        ]
        for force in (1.0, 100.0)
    )
    assert weak > 3 * strong


def test_what_a_callback_changes_is_in_that_row_of_every_output_and_can_stop_the_run():
    run = etude.learn(tiny(stop={"mine/double": 1500}), callbacks=[AddsKeys()])
    assert [
        (row["mine/double"], row["mine/bad"], row.get("late"), row["done"]) for row in rows(run.path)
    ] == [
        (512, None, None, False),
        (1024, None, 1.5, False),
        (1536, None, 1.5, True),
    ]
    table = list(csv.DictReader((run.path / "progress.csv").read_text().splitlines()))
    assert [(row["mine/double"], row["late"], row["episode_len_mean"]) for row in table] == [
        ("512", "", "7.0"),
        ("1024", "1.5", "7.0"),
        ("1536", "1.5", "7.0"),
    ]
    board = EventAccumulator(str(run.path / "Agent")).Reload()
    assert [(point.step, point.value) for point in board.Scalars("mine/double")] == [
        (256, 512),
        (512, 1024),
        (768, 1536),
    ]
    assert {point.value for point in board.Scalars("Environment/Episode Length")} == {7}
    assert (run.status, status(run.path)["reason"]) == ("finished", "stop rule mine/double >= 1500")


def test_hooks_run_in_order_and_done_stops_the_run():
    seen = []

    class Hooks(etude.Callback):
        def on_train_start(self, run):
            seen.append(("start", run.status))

        def on_train_result(self, result):
            seen.append("result")
            result["done"] = result["timesteps_total"] == 512

        def on_result_logged(self, result):
            seen.append(("logged", result["done"]))
            with pytest.raises(TypeError):
                result["done"] = False

        def on_checkpoint(self, path):
            seen.append(("checkpoint", path.name, (path / "policy").is_dir()))

        def on_train_end(self, run):
            seen.append(("end", run.status))

    etude.learn(tiny(), callbacks=[Hooks()])
    assert seen == [
        ("start", "running"),
        "result",
        ("logged", False),
        "result",
        ("logged", True),
        ("checkpoint", "512", True),
        ("end", "finished"),
    ]


def test_a_misspelt_hook_is_refused():
    class Typo(etude.Callback):
        def on_train_results(self, result): ...

    with pytest.raises(etude.SettingsError, match="Did you mean 'on_train_result'"):
        etude.learn(tiny(), callbacks=[Typo()])


def test_a_stop_rule_can_wait_for_a_fall():
    run = etude.learn(tiny(stop={"learner/epsilon": "<= 0.16"}))
    assert run.results[-1]["timesteps_total"] == 512


def test_the_manuals_plateau_callback_stops_a_run_whose_reward_no_longer_rises():
    section = (ROOT / "docs/python.md").read_text(encoding="utf-8").partition("## Stopping on a plateau")[2]
    code, settings = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    Path("hooks.py").write_text(code)
    pay_rise = {"wage": lessons(1, 5, measure="progress", threshold=0.1)}
    config = tiny(
        env=support("scoring.py:Paying"), environment_parameters=pay_rise, **yaml.safe_load(settings)
    )
    run = etude.learn(config, overrides={"max_steps": 4096, "summary_freq": 128})
    rewards, waits = ([row[key] for row in run.results] for key in ("episode_reward_last100", "plateau"))
    assert waits[:4] == [0, 1, 2, 3] and waits[-11:] == list(range(11))
    assert rewards[-12] < rewards[-11] == rewards[-1]
    assert status(run.path)["reason"] == "stop rule plateau >= 10"


def test_a_stop_rule_on_an_impossible_key_is_refused_unless_a_callback_might_add_it(caplog):
    config = tiny(stop={"episode_reward_meen": 5})
    with pytest.raises(etude.SettingsError, match="Did you mean 'episode_reward_mean'"):
        etude.learn(config)
    assert not Path("results").exists()
    assert len(etude.learn(config, callbacks=[AddsKeys()]).results) == 4
    assert caplog.text.count("no key 'episode_reward_meen'") == 1


def test_checkpoints_are_pruned_and_timers_add_up():
    behavior = {"checkpoint_interval": 128, "keep_checkpoints": 3}
    run = etude.learn(tiny(env=support("probes.py:Endless"), behavior=behavior))
    assert {path.name: sorted(part.name for part in path.iterdir()) for path in run.checkpoints} == {
        "768": ["policy"],
        "896": ["policy", "resume"],
        "1024": ["policy", "resume"],
    }
    assert status(run.path)["behaviors"]["Agent"]["checkpoints"] == [768, 896, 1024]

    def check(node):
        assert node["self"] >= 0
        assert node["total"] == pytest.approx(node["self"] + sum(map(check, node["children"].values())))
        return node["total"]

    tree = json.loads((run.path / "run_logs" / "timers.json").read_text())
    check(tree)
    assert tree["children"]["sample"]["count"] == tree["children"]["learn"]["count"] == 8


def test_an_absent_device_is_refused():
    import jax

    if any(device.platform == "gpu" for device in jax.devices()):
        pytest.skip("this machine has a GPU")
    with pytest.raises(etude.SettingsError, match="device is 'gpu', but JAX finds none"):
        etude.learn(tiny(device="gpu"))
