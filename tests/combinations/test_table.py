"""The docs' table of refused pairs agrees with the code."""

import re
import sys
from functools import partial
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.combinations.configs import config_of
from benchmarks.combinations.features import REFUSED, completed
from etude.settings.unity import _ELSEWHERE
from etude.training.interrupts import Interrupter
from etude_cli.main import etude
from tests.support.running import ROOT, command, support, tiny, write
from tests.support.scoring import as_run, untrained

PAGE = (ROOT / "docs/combinations.md").read_text(encoding="utf-8")
ROWS = re.findall(r'^\|.*\|.*\| "(.*)" \|.*\|$', PAGE, re.MULTILINE)

UNLIKE = {"lives": {"a": [0, 3], "b": [0, 3]}, "sizes": {"b": 3}}
NETWORK, SIGNALS = "behaviors.Walker.network_settings", "behaviors.Walker.reward_signals"
SHARED = {"behaviors.Walker.hyperparameters.shared_critic": True}
WIND, EDITOR = "environment_parameters.wind", {"env_settings.env": None, "env_settings.backend": "unity"}
UNIFORM = {"sampler_type": "uniform", "sampler_parameters": {"min_value": 0, "max_value": 1}}
RATES = {"sweep.parameters": {"hyperparameters.learning_rate": [1e-3, 1e-4]}}
POPULATION = {"sweep.population": {"size": 2, "interval": 64}}
LEARN, SWEEP = ("learn", "c.yaml"), ("sweep", "c.yaml", "--run-id=s", "--seeds=2")
EVAL, ON_RAY = ("eval", "c.yaml", "--policy=random"), (*SWEEP, "--ray=local")


def toy(changes=(), command=LEARN, **features):
    """Write the plainest config with these features and changes, and return the command to give it to."""
    config = config_of(completed(features), Path.cwd())
    config["sweep"] = {"metric": "Walker/episode_reward_mean"}
    for path, value in dict(changes).items():
        *parents, key = path.split(".")
        section = config
        for parent in parents:
            section = section.setdefault(parent, {})
        section[key] = value
    write(config)
    return command


def on(env, backend="auto", behavior=None, **env_settings):
    return "learn", write(tiny("ppo", env, behavior, {"backend": backend, **env_settings}))


def exported(config, *options):
    as_run(untrained(config), "runs/a")
    return "export", "runs/a", *options


def with_runs(changes):
    for name in "ab":
        as_run(untrained(tiny(env=support("sweeping.py:Lever"))), f"runs/{name}")
    return toy(changes, ON_RAY, backend="parallel", behaviors="two")


def lessons(measure):
    first = {"name": "a", "value": 0, "completion_criteria": {"measure": measure, "threshold": 1}}
    return {WIND: {"curriculum": [first, {"name": "b", "value": 1}]}}


def wrapped(name):
    return {"env_settings.wrappers": [f"etude.wrappers:{name}"]}


def toll():
    config = tiny("dqn", support("goals.py:Road"), {"hyperparameters": {"hindsight": {}}})
    return "learn", write(config | {"environment_parameters": {"toll": UNIFORM}})


def prioritized(measure):
    return {"sampler_type": "prioritized", "sampler_parameters": {"values": [0, 1], "measure": measure}}


# One of the generator's own pairs for each row that it meets, and then the rows that it cannot.
EXAMPLES = {words: partial(toy, **dict(pair)) for pair, words in reversed(REFUSED.items())} | {
    "sees the team": lambda: toy(SHARED, trainer="poca"),
    "needs a critic apart from the policy": lambda: toy(SHARED, critic="keys"),
    "A reward signal has no": lambda: toy({f"{SIGNALS}.rnd.network_settings.critic_parameters": True}),
    "is one number for each episode": lambda: toy({"environment_parameters": {}}, critic="parameters"),
    "memory is not built for a reward signal": lambda: toy(
        {f"{SIGNALS}.rnd.network_settings.memory.memory_size": 8}
    ),
    "no random network to imitate": lambda: toy({f"{SIGNALS}.rnd.network_settings.num_layers": 0}),
    "needs at least": lambda: toy({f"{NETWORK}.vis_encode_type": "nature_cnn"}, images="on"),
    "a late action may be forbidden": lambda: on(
        support("features.py:Doors"), wrappers=["etude.wrappers:ActionDelay"]
    ),
    "needs a Box to add noise to": lambda: toy(wrapped("ActionNoise")),
    "cannot be exported to ONNX": lambda: exported(
        tiny(behavior={"network_settings": {"encoder": f"{ROOT}/benchmarks/combinations/plugins.py:InJax"}})
    ),
    "too large for float32": lambda: exported(tiny(env=f"{Path(__file__).parent}/clock.py:Clock"), "--unity"),
    "hindsight changes the environment's reward": lambda: toy({SIGNALS: {"rnd": {}}}, hindsight="on"),
    "hindsight cannot be used with the parameter": toll,
    "elementwise does not work with a prioritized": lambda: toy(
        {f"{WIND}.elementwise": True}, sampler="prioritized"
    ),
    "resampling_interval does not work with a prioritized": lambda: toy(
        {f"{WIND}.resampling_interval": 9}, sampler="prioritized"
    ),
    "they need one measure": lambda: toy(
        {"environment_parameters.b": prioritized("episode_length")}, sampler="prioritized"
    ),
    "elementwise needs an attribute": lambda: toy(
        {WIND: UNIFORM | {"elementwise": True, "target": "options.a"}}
    ),
    "has no value to scale": lambda: toy({f"{WIND}.mode": "scale", f"{WIND}.target": "options.a"}),
    "An opponent needs a PettingZoo game": lambda: toy({"evaluation.opponent": "random"}),
    "is a measure of a game's teams": lambda: toy(lessons("group_reward")),
    "its behavior needs self_play": lambda: toy(lessons("self_play/elo"), backend="parallel"),
    "needs two teams": lambda: toy({"env_settings.teams": [["*"]]}, self_play="on"),
    "Remove that, or self_play": lambda: toy({"behaviors.Other.self_play.window": 2}, behaviors="fixed"),
    "there is none to train": lambda: toy({"behaviors.Walker": {"policy": "random"}}),
    "need the same spaces": lambda: on(support("teams.py:Scripted"), env_kwargs=UNLIKE),
    "chooses one behavior for all agents": lambda: toy({}, (*LEARN, "--behavior=Other"), behaviors="two"),
    "wraps one Gymnasium environment": lambda: toy(wrapped("ActionDelay"), backend="parallel"),
    "has no reset options for single episodes": lambda: toy(
        {f"{WIND}.target": "options.a"}, backend="vector"
    ),
    "Use a VectorWrapper": lambda: toy(wrapped("ActionDelay"), backend="vector"),
    "All copies share this one value": lambda: toy(
        {WIND: UNIFORM | {"target": "rules.masks"}}, backend="vector"
    ),
    "has no vector entry point": lambda: on("Pendulum-v1", "vector"),
    "the others lose a step": lambda: on("phys2d/CartPole-v1", "vector"),
    "has no attributes to set": lambda: toy({f"{WIND}.target": "gravity"}, backend="envpool"),
    "has several players": lambda: on("TicTacToe-v1", "envpool"),
    "Etude chooses EnvPool's": lambda: on("CartPole-v1", "envpool", env_kwargs={"batch_size": 2}),
    "takes no wrappers, such as": lambda: toy(wrapped("ActionDelay"), backend="jax"),
    "a constructor argument cannot change": lambda: toy(
        {f"{WIND}.target": "kwargs.images"}, backend="jax", sampler="lessons"
    ),
    "has no window": lambda: toy({}, (*EVAL, "--render"), backend="jax"),
    "has the behavior of its Behavior Name": lambda: toy({}, (*LEARN, "--behavior=Walker"), backend="unity"),
    "Unity has no `info`": lambda: toy({"report": ["info_sum/cost"]}, backend="unity"),
    "Unity's parameters are numbers": lambda: toy(
        {WIND: {"sampler_type": "choice", "sampler_parameters": {"values": ["a"]}}}, backend="unity"
    ),
    "Unity's parameters have ASCII names": lambda: toy({"environment_parameters.é": 1}, backend="unity"),
    "does not tell a parameter's own value": lambda: toy({f"{WIND}.mode": "scale"}, backend="unity"),
    "Unity gives Etude no frames": lambda: toy({}, (*EVAL, "--video=a.gif"), backend="unity"),
    "the editor is one player": lambda: toy(EDITOR, backend="unity"),
    "env_args is for Unity builds": lambda: toy({"env_settings.env_args": ["-a"]}),
    "A sweep needs a Unity build": lambda: toy(EDITOR | {"evaluation": None}, SWEEP, backend="unity"),
    "cannot send a Unity build": lambda: toy({}, ON_RAY, backend="unity"),
    "each trial runs on one node": lambda: toy({"env_settings.ray": "local"}, ON_RAY, workers="on"),
    "the cluster deals out its GPUs": lambda: toy({}, (*ON_RAY, "--gpus=0")),
    "an init_path need the same one": lambda: with_runs(
        {"behaviors.Walker.init_path": "runs/a", "behaviors.Other.init_path": "runs/b"}
    ),
    "is not sent to the nodes to play": lambda: with_runs(
        {"evaluation.opponent": "a", "checkpoint_settings.results_dir": "runs"}
    ),
    "sweep.population does not work with": lambda: toy(RATES | POPULATION | {"sweep.trials": 2}, SWEEP),
    "cannot change in the middle of a run": lambda: toy(
        POPULATION | {"sweep.parameters": {"network_settings.hidden_units": [4, 8]}}, SWEEP
    ),
    "it cannot go with --render": lambda: toy({}, (*EVAL, "--render", "--video=a.gif")),
}


@pytest.fixture(autouse=True)
def no_cluster(monkeypatch):
    """Ray must not start here, even if a refusal is lost."""
    for module in ("etude.sweeps.launch", "etude.training.placement"):
        monkeypatch.setattr(f"{module}.connected", lambda *_: pytest.fail("It went on to start Ray."))


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    """A command would take its signals and its standard output for good."""
    monkeypatch.setattr("etude_cli.signals.watch", lambda *_: Interrupter())
    monkeypatch.setattr("etude_cli.console.reserve_stdout", lambda: sys.__stdout__)


def test_each_row_has_an_example_and_each_pair_that_the_generator_leaves_out_has_a_row():
    assert sorted(ROWS) == sorted(EXAMPLES)


@pytest.mark.parametrize("words", ROWS)
def test_a_row_is_refused_in_its_words_and_writes_nothing(words):
    """What `learn` refuses, a sweep must refuse too, and not leave to each of its trials."""
    command = EXAMPLES[words]()
    before = set(Path().rglob("*"))
    for arguments in [command, *[(*SWEEP, *command[2:])] * (command[:2] == LEARN)]:
        result = CliRunner().invoke(etude, arguments, catch_exceptions=False)
        assert result.exit_code == 2 and words in result.stderr, result.stderr
        assert set(Path().rglob("*")) == before


def test_the_row_names_each_key_that_unity_does_not_take():
    [row] = re.findall(r'.*"Unity takes no"', PAGE)
    assert set(re.findall(r"`(\w+)`", row)) == set(_ELSEWHERE)


def test_a_sweep_refuses_a_later_combination_before_it_begins():
    config = tiny("sac", "Pendulum-v1", sweep={"parameters": {"trainer_type": ["sac", "dqn"]}})
    del config["behaviors"]["Agent"]["hyperparameters"]
    assert (
        "needs one Discrete action" in command("etude", "sweep", write(config), "--run-id=s", status=2).stderr
    )
    assert not Path("results").exists()
