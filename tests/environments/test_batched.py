"""Batched and JAX environments under the real trainer: parameters, measures, resumes, faults and refusals."""

import json
import sys

import imageio.v3 as imageio
import jax
import numpy as np
import onnxruntime
import pytest

import etude
from tests.resume.stateful import outcome, uniform
from tests.support.invoking import put
from tests.support.probes import Collect
from tests.support.running import command, rows, status, support, tiny, write
from tests.support.scoring import invoke
from tests.support.trainers import EACH_TRAINER

VECTOR, JAX = support("batches.py:SavedWages"), support("pure.py:Wages")
ODD, CHAIN = support("batches.py:OddWages"), support("pure.py:Chain")
ADAPTIVE = {
    "sampler_type": "adaptive",
    "sampler_parameters": {
        "min_value": 0,
        "max_value": 2,
        "start": 1,
        "step": 1,
        "widen_above": 1,
        "narrow_below": 0,
    },
}
KINDS = {
    "next-step": (VECTOR, {}),
    "same-step": (VECTOR, {"env_kwargs": {"mode": "SameStep"}}),
    "disabled": (VECTOR, {"env_kwargs": {"mode": "Disabled"}}),
    "jax": (JAX, {"action_mask_key": "legal"}),
}


def wages(kind, parameters=None, trainer="ppo", behavior=None, env_settings=None, **top):
    env, own = KINDS[kind]
    return tiny(
        trainer, env, behavior, own | (env_settings or {}), environment_parameters=parameters or {}, **top
    )


def lessons(first, second, **criteria):
    by_progress = {"measure": "progress", "threshold": 0.4, **criteria}
    return {
        "curriculum": [
            {"name": "first", "value": first, "completion_criteria": by_progress},
            {"name": "second", "value": second},
        ]
    }


def episodes(config):
    collect = Collect()
    etude.learn(config, callbacks=[collect])
    return collect.episodes


@pytest.mark.parametrize("kind", KINDS)
def test_each_episode_has_its_own_parameters_and_measures(kind):
    report = ["info_sum/cost/fuel", "info_mean/odd", "info_max/last"]
    played = episodes(wages(kind, {"wage": lessons(uniform(1, 2), uniform(5, 6))}, report=report))
    assert [it.reward for it in played] == pytest.approx([it.length * it.parameters["wage"] for it in played])
    assert {int(it.parameters["wage"]) for it in played} == {1, 5}
    assert len({it.parameters["wage"] for it in played}) == len(played)
    assert all(it.info["last"] == it.length for it in played)

    first = rows("results/ppo")[0]
    lengths = np.array([it.length for it in played[: first["episodes_this_iter"]]])
    assert first["info_sum/cost/fuel"] == pytest.approx(2 * lengths.mean())
    assert first["info_mean/odd"] == pytest.approx(np.mean((lengths + 1) // 2 / lengths))
    assert first["info_max/last"] == pytest.approx(lengths.mean())
    assert first["info/cost/fuel"] == 2


def test_set_parameters_gets_an_array_of_values_and_their_copies():
    played = episodes(
        tiny(env=support("batches.py:ToldWages"), environment_parameters={"salary": uniform(1, 9)})
    )
    assert [it.reward for it in played] == pytest.approx(
        [it.length * it.parameters["salary"] for it in played]
    )


@pytest.mark.parametrize("target", ["bonus", "kwargs.tip"])
def test_what_all_copies_share_follows_lessons(target):
    played = episodes(wages("next-step", {"extra": {"target": target, **lessons(1.0, 3.0)}}))
    assert [it.reward / it.length for it in (played[0], played[-1])] == [2, 4]


def test_a_jax_parameter_may_be_nested_scaled_and_elementwise():
    prices = {"target": "shop.prices", "elementwise": True, **uniform(0, 1)}
    played = episodes(wages("jax", {"prices": prices, "wage": {"mode": "scale", "value": 3}}))
    expected = [it.length * (3 + sum(it.parameters["prices"])) for it in played]
    assert [it.reward for it in played] == pytest.approx(expected)
    assert len(set(played[0].parameters["prices"])) == 2


@pytest.mark.parametrize("backend", ["vector", "gymnax"])
def test_cartpoles_derived_values_follow_its_masses(backend):
    """A heavier cart is pushed about less, so its pole stays up for longer, if `total_mass` follows."""
    masses = {"sampler_type": "choice", "sampler_parameters": {"values": [1.0, 20.0]}}
    config = tiny(behavior={"max_steps": 4096}, env_settings={"backend": backend})
    played = episodes(config | {"environment_parameters": {"masscart": masses}})
    light, heavy = (np.mean([it.length for it in played if it.parameters["masscart"] == m]) for m in (1, 20))
    assert heavy > 1.3 * light


def test_lessons_adaptive_ranges_and_ramps_compile_nothing_again():
    limits = {"start": 2, "min_value": 1, "max_value": 9, "step": 1, "widen_above": 1, "narrow_below": 0}
    parameters = {
        "wage": {"sampler_type": "adaptive", "sampler_parameters": limits | {"episodes": 5}},
        "bonus": lessons(1, uniform(2, 3), require_reset=True),
        "shop.prices": {"sampler_type": "ramp", "sampler_parameters": {"start_value": 0, "end_value": 1}},
    }
    traces, counts = [], []

    class Counts(etude.Callback):
        def on_train_result(self, result):
            counts.append(len(traces))

    def note(event, *_, **__):
        traces.extend([event] * event.endswith("jaxpr_to_mlir_module_duration"))

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        etude.learn(wages("jax", parameters), callbacks=[Counts()])
    finally:
        jax.monitoring.unregister_event_duration_listener(note)
    first, *_, last = rows("results/ppo")
    assert (first["lesson/bonus"], last["lesson/bonus"]) == (0, 1)
    assert last["parameters/wage/high"] > first["parameters/wage/high"]
    assert last["parameters/shop.prices/mean"] > 0.7
    assert counts[0] == counts[-1] > 0


class Stops(etude.Callback):
    def __init__(self, at):
        self.at = at

    def on_episode_end(self, episode):
        self.at -= 1
        if not self.at:
            raise KeyboardInterrupt


def broken_and_resumed(config, *stops):
    for at in stops:
        with pytest.raises(KeyboardInterrupt):
            etude.learn(config, run_id="broken", resume=at != stops[0], callbacks=[Stops(at)])
    return etude.learn(config, run_id="broken", resume=True).path


PHYSICS = {"masspole": uniform(0.1, 0.5), "length": lessons(1.0, uniform(0.3, 0.6), require_reset=True)}
MEMORY = {"network_settings": {"memory": {"memory_size": 8, "sequence_length": 8}, "critic_parameters": True}}
PAY = {"wage": uniform(1, 2), "bonus": lessons(1.0, 2.0)}


@pytest.mark.slow
@pytest.mark.parametrize(
    "config",
    [
        tiny(behavior=MEMORY, env_settings={"backend": "vector"}, environment_parameters=PHYSICS),
        tiny(behavior=MEMORY, env_settings={"backend": "gymnax"}, environment_parameters=PHYSICS),
        tiny("sac", "Pendulum-v1", env_settings={"backend": "gymnax", "max_episode_steps": 23}),
        wages("next-step", PAY, "dqn", report=["info_sum/cost/fuel"]),
        wages("same-step", PAY, "sac"),
        wages("jax", PAY, "dqn", report=["info_sum/cost/fuel"], evaluation={"interval": 512, "episodes": 2}),
        tiny(env=support("pure.py:Counting")),
    ],
    ids=["vector", "gymnax", "gymnax-sac", "next-step", "same-step", "jax", "keys"],
)
def test_a_resume_is_exact(config):
    unbroken = etude.learn(config).path
    assert outcome(broken_and_resumed(config, 1, 9, 10)) == outcome(unbroken)
    assert status(unbroken)["exact_resume"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "why"),
    [
        (tiny(env=support("batches.py:Wages")), "That takes get_state and set_state"),
        (tiny(env_settings={"backend": "envpool"}), "EnvPool cannot save"),
    ],
)
def test_one_that_cannot_be_restored_goes_on_with_new_episodes_and_says_so(config, why, caplog):
    assert outcome(broken_and_resumed(config, 1)) == outcome(etude.learn(config).path)  # from step 0
    assert "not exact" not in caplog.text
    etude.learn(config, resume=True, overrides={"max_steps": 2048})
    assert "so new episodes begin" in caplog.text and why in caplog.text
    assert (status("results/ppo")["exact_resume"], rows("results/ppo")[-1]["done"]) == (False, True)


def test_running_episodes_whose_values_the_new_settings_cannot_hold_begin_anew(caplog):
    etude.learn(wages("jax", {"wage": uniform(1.1, 1.9)}))
    collect = Collect()
    etude.learn(
        wages("jax", {"wage": uniform(1, 3) | {"integer": True}}, behavior={"max_steps": 2048}),
        resume=True,
        callbacks=[collect],
    )
    assert all(it.reward == it.length * it.parameters["wage"] for it in collect.episodes)
    assert "so new episodes begin" in caplog.text


def test_a_resume_keeps_its_backend():
    etude.learn(tiny(env_settings={"backend": "vector"}))
    with pytest.raises(etude.SettingsError, match="it was vector and is now an unbatched one"):
        etude.learn(tiny(behavior={"max_steps": 2048}), resume=True)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (
            "next-step",
            r"Environment 3 \(.*Wages\) gave a non-finite reward.*\n.* step 8 of the run, step 2 of",
        ),
        (
            "jax",
            r"Environment 0 \(.*Wages\) gave a non-finite reward.*\n.* step 8 of the run, step 2 of",
        ),
    ],
)
def test_a_non_finite_value_names_the_environment_and_the_step(kind, message):
    config = wages(kind)
    config["env_settings"]["env_kwargs"] = {"breaks_at": 2}
    with pytest.raises(etude.TrainingError, match=message):
        etude.learn(config)


def odd(parameters=None, **env_kwargs):
    return on("auto", ODD, parameters, env_kwargs=env_kwargs)


@pytest.mark.parametrize("habit", ["lists", "shares", "columns"])
def test_a_vector_environment_may_return_other_forms(habit):
    played = episodes(odd(habit=habit) | {"report": ["info_sum/cost/fuel"]})
    assert all(it.reward == it.length == it.info["last"] for it in played)
    first = rows("results/ppo")[0]
    assert first["info_sum/cost/fuel"] == pytest.approx(2 * first["episode_len_mean"])
    assert "wage" in invoke("init", ODD).stdout


@pytest.mark.parametrize(
    ("habit", "message"),
    [("stays over", "was still ended after"), ("final", "must be SAME_STEP"), ("four", "step must return")],
)
def test_a_vector_environment_that_breaks_its_own_rules_is_stopped(habit, message):
    with pytest.raises(etude.TrainingError, match=message):
        etude.learn(odd(habit=habit))


def test_a_jax_parameter_keeps_its_value_whatever_holds_it(caplog):
    inner = {"wind[0]": 0.5, "gears[1]": 0.25, "links[0].mass": 2, "on": 1}
    parameters = {f"p{n}": {"target": it, "value": inner[it]} for n, it in enumerate(inner)}
    assert {it.reward for it in episodes(on("jax", CHAIN, parameters))} == {2.75}
    assert "depends on it" not in caplog.text


def on(backend, env="CartPole-v1", parameters=None, **env_settings):
    return tiny(
        env=env, env_settings={"backend": backend, **env_settings}, environment_parameters=parameters or {}
    )


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (on("jax", CHAIN, {"spare": 1}), "spare: Nothing that reset and step give depends on it"),
        (odd({"pension": 2}), "pension: Only the constructor seems to use it"),
        (odd({"wage": 2}, habit="forgets"), "wage: The environment's reset overwrites it"),
        (on("vector", wrappers=["gymnasium.wrappers.vector:NormalizeObservation"]), "outside the policy"),
    ],
)
def test_what_would_silently_do_something_else_is_warned_of(config, message, caplog):
    etude.learn(config)
    assert message in caplog.text


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (wages("next-step", {"bonus": uniform(0, 1)}), "bonus: All copies share this one value"),
        (wages("next-step", {"bonus": ADAPTIVE | {"resampling_interval": 99}}), "any sampler but adaptive"),
        (odd(mode="same_step"), "declares the autoreset_mode 'same_step'"),
        (on("auto", support("batches.py:four_wages")), "must take num_envs"),
        (on("jax", CHAIN, env_kwargs={"rewards": [2]}), r"its reward cannot have shape \(2,\)"),
        (wages("next-step", {"x": {"target": "kwargs.tip", **uniform(0, 1)}}), "share one constructor"),
        (wages("next-step", {"wag": 1}), "no attribute 'wag'. Did you mean 'wage'"),
        (wages("next-step", env_settings={"max_episode_steps": 3}), "takes no argument 'max_episode_steps'"),
        (wages("jax", {"wag": 1}), "no key 'wag'. Did you mean 'wage'"),
        (wages("jax", {"name": 1}), "It holds 'x', not a number"),
        (wages("jax", {"wage": "high"}), "only numbers, booleans and arrays"),
        (wages("jax", {"wage": [1, 2]}), "cannot replace"),
        (wages("jax", {"x": {"target": "kwargs.tip", **lessons(1, 2)}}), "compiles the environment once"),
        (on("jax", support("pure.py:Branching"), {"wind": 1}), r"parameters \(wind\) arrive as arrays"),
        (on("gymnax", parameters={"x": {"target": "options.low", "value": 1}}), "no reset options"),
        (on("envpool", parameters={"gravity": 3}), "An EnvPool task has no attributes"),
        (on("envpool", parameters={"g": {"target": "kwargs.gravity", "value": 3}}), "no argument 'gravity'"),
        (on("envpool", env_kwargs={"batch_size": 2}), "chooses EnvPool's batch_size itself"),
        (on("envpool", "CartPol-v1"), "EnvPool has no task 'CartPol-v1'. Did you mean"),
        (on("gymnax", "CartPol-v1"), "gymnax has no environment 'CartPol-v1'. Did you mean"),
        (on("vector", "Pendulum-v1"), "has no vector entry point"),
        (on("vector", "phys2d/CartPole-v1"), "the others lose a step"),
        (on("jax"), "backend is jax, but CartPole-v1 is for the gymnasium backend"),
        (on("vector", num_workers=2), "takes no workers"),
        (on("gymnax", ray="local", num_workers=1), "takes no workers"),
        (on("vector", wrappers=["etude.wrappers:ActionDelay"]), "ActionDelay wraps one environment"),
        (on("gymnax", wrappers=["etude.wrappers:ActionDelay"]), "takes no wrappers"),
    ],
)
def test_what_a_backend_cannot_do_is_refused_before_anything_is_written(config, message, tmp_path):
    with pytest.raises(etude.SettingsError, match=message):
        etude.learn(config)
    assert not (tmp_path / "results/ppo").exists()


@pytest.mark.parametrize(
    ("backend", "env", "module", "extra"),
    [
        ("envpool", "A", "envpool", "envpool"),
        ("gymnax", "A", "gymnax", "gymnax"),
        ("vector", "ALE/A", "ale_py", "atari"),
    ],
)
def test_a_missing_package_is_one_line_with_its_install_command(monkeypatch, backend, env, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    (line,) = invoke("init", env, "--backend", backend, status=2).stderr.splitlines()
    assert line.endswith(f'pip install ".[{extra}]"')


def test_envpool_takes_options_by_lesson():
    limit = {"target": "kwargs.max_episode_steps", **lessons(3, 5)}
    played = episodes(on("envpool", parameters={"limit": limit}))
    assert {(it.parameters["limit"], it.length) for it in played} == {(3, 3), (5, 5)}


def test_a_vector_wrapper_applies():
    doubling = {"class": "gymnasium.wrappers.vector:ClipReward", "kwargs": {"max_reward": 0.5}}
    assert all(it.reward == it.length / 2 for it in episodes(on("vector", wrappers=[doubling])))


@pytest.mark.slow
def test_memory_is_carried_through_compiled_sampling():
    def reward(memory):
        behavior = {"max_steps": 12288, "hyperparameters": {"learning_rate": 1e-2, "beta": 0}}
        config = tiny(
            env=support("pure.py:Recall"), behavior=behavior | {"network_settings": {"memory": memory}}
        )
        return etude.learn(config, force=True).results[-1]["episode_reward_last100"]

    assert reward({"memory_size": 16, "sequence_length": 8}) > 0.9
    assert reward(None) < 0.7


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_the_outputs_that_sampling_keeps_are_those_that_learning_would_compute(env):
    """One update on the whole buffer compares the policy with itself."""
    behavior = {"max_steps": 128, "hyperparameters": {"batch_size": 128, "num_epoch": 1, "log_std_init": -1}}
    (row,) = etude.learn(tiny(env=env, behavior=behavior, env_settings={"backend": "gymnax"})).results
    assert row["learner/approx_kl"] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("trainer", EACH_TRAINER)
def test_every_trainer_keeps_to_a_compiled_mask(trainer):
    played = episodes(wages("jax", trainer=trainer, behavior={"max_steps": 512}))
    assert played and all(it.reward == it.length for it in played)


@pytest.mark.parametrize("kind", ["next-step", "same-step", "jax"])
def test_evaluation_and_video(kind):
    etude.learn(wages(kind, {"wage": 2}, behavior={"max_steps": 128}, evaluation={"episodes": 3}))
    (row,) = rows("results/ppo")
    assert row["evaluation/episode_reward_mean"] == pytest.approx(2 * row["evaluation/episode_len_mean"])
    done = invoke("eval", "ppo", "--param", "wage=7", "--episodes", "1", "--json", "--video", "a.gif")
    score = json.loads(done.stdout)
    assert score["episode_reward_mean"] == 7 * score["episode_len_mean"]
    assert len(imageio.imread("a.gif")) == score["episode_len_mean"] + 1


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["vector", "envpool", "gymnax"])
def test_from_init_to_onnx(backend):
    text = invoke("init", "CartPole-v1", "--backend", backend).stdout
    assert ("kwargs.max_episode_steps" if backend == "envpool" else "force_mag") in text
    overrides = {"max_steps": 1, "evaluation.episodes": 2}
    run = etude.learn(put("c.yaml", text), overrides=overrides)
    assert run.settings["env_settings"]["backend"] == backend
    scored = json.loads(invoke("eval", "ppo", "--json").stdout)
    assert scored["episode_reward_mean"] == run.results[-1]["evaluation/episode_reward_mean"]
    session = onnxruntime.InferenceSession(invoke("export", "ppo").stdout.strip())
    assert session.get_inputs()[0].shape[1:] == [4]


@pytest.mark.parametrize(("backend", "env"), [("vector", "CartPole-v1"), ("gymnax", "Catch-bsuite")])
def test_a_librarys_own_drawing_is_filmed(backend, env):
    etude.learn(on(backend, env, max_episode_steps=3), overrides={"max_steps": 1})
    invoke("eval", "ppo", "--episodes", "1", "--video", "a.gif")
    assert np.ptp(imageio.imread("a.gif")) > 100


def test_an_environment_that_starts_jax_leaves_the_run_its_threads():
    done = command("learn", write(tiny(env=support("pure.py:Counting"))))
    assert "already runs" not in done.stderr
    assert json.loads(invoke("show", "ppo", "--json").stdout)["settings"]["threads"] == 1
