"""Trainers that are plugins, the names that they are written with, and the examples in the docs."""

import ast
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import etude
from etude import plugins
from tests.docs.test_docs import blocks
from tests.support.invoking import checked, invoke, put, refused
from tests.support.plugins import TD3, encoded, trained_by
from tests.support.running import ROOT, assert_resumes_exactly, command, tiny, weights, write
from tests.support.several import of, several

PAGE = ROOT / "docs/plugins.md"
RESIDUAL, PREDICTING, RECURRENT, PENALTY, ACTOR_CRITIC = blocks(PAGE, "python")
SHORT = {"max_steps": 256, "hyperparameters.buffer_size": 128, "hyperparameters.batch_size": 32}

CHANGED = """
from etude import plugins

class Hyperparameters(plugins.{base}Hyperparameters):
    scale: float = 1.0

class Algorithm(plugins.{base}):
    def {method}(self, first, second, hyper):
        return super().{method}(first, second, hyper) * (1 + (hyper.scale - 1) * (first > first.mean()))

Changed = plugins.TrainerType(Hyperparameters, Algorithm, "{source}")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "method"),
    [
        ("PPO", "policy_loss"),
        ("PPO", "value_loss"),
        ("SAC", "policy_loss"),
        ("SAC", "critic_loss"),
        ("DQN", "value_loss"),
    ],
)
def test_a_replaced_loss_is_the_one_that_is_learned_from(base, method):
    put("c.py", CHANGED.format(base=base, method=method, source="rollouts" if base == "PPO" else "replay"))

    def learned(config):
        run = etude.learn(config, force=True, overrides={"max_steps": 128})
        return np.frombuffer(weights(run.path)["actor/layer0/weight"], np.float32), run.results[-1]

    (plain, row), (same, same_row), (other, other_row) = (
        learned(tiny(base.lower())),
        *(
            learned(trained_by("c.py:Changed", base.lower(), behavior={"hyperparameters": {"scale": it}}))
            for it in (1, -3)
        ),
    )
    key = f"learner/{method.replace('critic', 'value')}"
    assert same == pytest.approx(plain, abs=1e-5) and same_row[key] == pytest.approx(row[key], abs=1e-5)
    assert other_row[key] != pytest.approx(row[key], abs=1e-3) and other.tolist() != same.tolist()


@pytest.mark.slow
def test_the_example_learns_and_is_short():
    shutil.copytree(ROOT / "configs", "configs")
    overrides = {"env_settings.seed": 1, "max_steps": 10000, "evaluation.episodes": 20}
    run = etude.learn("configs/plugins/Trainer.yaml", overrides=overrides)
    assert run.results[-1]["evaluation/episode_reward_mean"] > -250
    assert len(Path("configs/plugins/td3.py").read_text().splitlines()) < 80


@pytest.mark.slow
def test_it_resumes_with_lessons_memory_and_a_signal_and_its_policy_needs_none_of_its_code():
    shutil.copy(TD3.rpartition(":")[0], ".")
    own = {"network_settings": {"memory": {"sequence_length": 4, "memory_size": 8}}, "max_steps": 512}
    own["reward_signals"] = {"extrinsic": {}, "rnd": {"network_settings": {"hidden_units": 8}}}
    first = {"name": "low", "value": 5, "completion_criteria": {"measure": "progress", "threshold": 0.1}}
    lessons = {"g": {"curriculum": [first, {"name": "high", "value": 10}]}}
    short = {"max_episode_steps": 20}
    assert_resumes_exactly(
        trained_by(
            "td3.py:TD3", "sac", "Pendulum-v1", own, env_settings=short, environment_parameters=lessons
        )
    )
    last = etude.Run("results/whole").results[-1]
    assert last["lesson/g"] == 1 and last["learner/value_loss"] > 0
    assert "policy_delay: 2" in Path("results/whole/configuration.yaml").read_text()
    assert "td3.py" in [it.name for it in Path("results/whole/run_logs/code").rglob("*")]
    etude.learn(run_id="whole", resume=True, overrides={"max_steps": 640})

    Path("td3.py").unlink()
    assert etude.load_policy("whole").act(np.ones(3)).shape == (1,)
    invoke("export", "whole")
    invoke("eval", "whole", "--episodes=2")


def test_it_trains_beside_a_built_in_one():
    put("penalty.py", PENALTY)
    config = several("Nim", {"left": "ppo", "right": "dqn"})
    config["behaviors"]["left"]["trainer_type"] = "penalty.py:Penalty"
    invoke("eval", write(config), "--policy=random", "--episodes=2")
    rows = etude.learn(config).results
    assert of(rows, "left")[-1]["learner/approx_kl"] > 0 and of(rows, "right")[-1]["learner/epsilon"] > 0


@pytest.mark.slow
def test_its_hyperparameters_are_swept_and_checked_first():
    put("penalty.py", PENALTY)
    sweep = {"parameters": {"hyperparameters.kl_coef": [0, 30]}}
    config = write(trained_by("penalty.py:Penalty", behavior={"max_steps": 256}, sweep=sweep))
    wrong = command("etude", "sweep", config, "--run-id=s", "--set=hyperparameters.kl_cof=1", status=2)
    assert "kl_coef" in wrong.stderr and not Path("results/s").exists()
    command("etude", "sweep", config, "--run-id=s", "--jobs=1")
    assert weights("results/s/0-seed1") != weights("results/s/1-seed1")


@pytest.mark.parametrize(
    ("own", "built_in"),
    [
        ("kl_coef: -1", "beta: -1"),
        ("kl_coef: lots", "beta: lots"),
        ("kl_coef: 0,5", "beta: 0,5"),
        ("passes: 2.5", "num_epoch: 2.5"),
        ("strict: maybe", "shared_critic: maybe"),
        ("kl_coef_schedule: liner", "beta_schedule: liner"),
        ("kl_cof: 1", "bet: 1"),
    ],
)
def test_its_hyperparameters_get_the_errors_of_built_in_ones(own, built_in):
    keys = [
        "passes: int = 1",
        "strict: bool | None = None",
        "kl_coef_schedule: Literal['linear', 'constant']",
    ]
    more = "".join(f"\n    {it}" for it in keys) + " = 'constant'"
    put("penalty.py", "from typing import Literal\n" + PENALTY.replace("ge=0)", f"ge=0){more}"))

    def error(trainer, line):
        put(
            "c.yaml",
            f"behaviors:\n  CartPole-v1:\n    trainer_type: {trainer}\n    hyperparameters:\n      {line}",
        )
        with pytest.raises(etude.SettingsError, match=r"c\.yaml\D+5") as raised:
            etude.learn("c.yaml")
        return re.sub(
            r"(Did you mean )'\w+'.*", r"\1", str(raised.value).replace(line.partition(":")[0], "KEY", 1)
        )

    assert error("penalty.py:Penalty", own) == error("ppo", built_in)
    assert not Path("results").exists()


def test_a_whole_number_as_the_default_of_a_float_follows_its_schedule():
    put("penalty.py", PENALTY.replace("Field(1.0, ge=0)", "2\n    kl_coef_schedule: str = 'linear'"))
    rows = etude.learn(trained_by("penalty.py:Penalty", behavior={"max_steps": 512})).results
    assert [row["learner/kl_coef"] for row in rows] == [1, 0]


def test_check_imports_nothing_and_keeps_the_case_and_the_values():
    put("Mine.py", "raise SystemExit")
    put(
        "c.yaml",
        "default_settings: {trainer_type: Mine.py:MyTrainer, hyperparameters: {a: 1e-3, b: [x]}}",
    )
    behavior = checked("c.yaml", "--set=hyperparameters.c=2")["default_settings"]
    assert behavior["trainer_type"] == f"{Path.cwd() / 'Mine.py'}:MyTrainer"
    assert behavior["hyperparameters"] == {"a": 0.001, "b": ["x"], "c": 2}
    assert "'file.py:Name'" in refused("c.yaml", "--set=trainer_type=Mine.py")
    assert "Did you mean 'ppo'" in refused("c.yaml", "--set=trainer_type=pop")


def test_defaults_of_another_trainer_do_not_reach_it_in_silence(caplog):
    put(
        "c.yaml",
        "default_settings: {hyperparameters: {learning_rate: 1}}\nbehaviors: {A: {trainer_type: a.py:B}}",
    )
    done = invoke("check", "c.yaml", "--json")
    assert json.loads(done.stdout)["behaviors"]["A"]["hyperparameters"] == {}
    assert "does not reach a.py:B" in done.stderr + caplog.text


def test_a_package_registers_both_by_entry_points():
    put("site/mine.py", RESIDUAL + PENALTY)
    put("site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1")
    groups = "[etude.trainers]\npenalty = mine:Penalty\n[etude.encoders]\nresidual = mine:encode"
    put("site/mine-1.dist-info/entry_points.txt", groups)
    config = write(
        trained_by("penalty", behavior={"network_settings": {"encoder": "residual"}, "max_steps": 128})
    )
    assert "'penalty' is not one of" in refused(config) and "'residual' is registered by no" in refused(
        config
    )

    sys.path.append(str(Path("site").absolute()))
    assert checked(config)["behaviors"]["Agent"]["trainer_type"] == "penalty" and "mine" not in sys.modules
    assert "actor/encoder/block1/dense/bias" in weights(etude.learn(config, run_id="a").path)
    etude.learn(config, run_id="b", overrides={"network_settings.encoder": None})

    shutil.rmtree("site")
    assert etude.load_policy("b").act(np.zeros(4)) in (0, 1)
    with pytest.raises(etude.SettingsError, match="No installed package registers 'residual'"):
        etude.load_policy("a", trust_code=True)


def test_the_configs_in_the_docs_train():
    put("residual.py", RESIDUAL), put("penalty.py", PENALTY)
    for text in blocks(PAGE, "yaml"):
        assert etude.learn(put("c.yaml", text), overrides=SHORT, force=True).results[-1]["learner/updates"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "name"), [(PREDICTING, "Predicting"), (RECURRENT, "Recurrent")], ids=["loss", "flax"]
)
def test_the_encoders_in_the_docs_train(code, name):
    row = etude.learn(encoded(f"{put('e.py', code)}:{name}", behavior={"max_steps": 128})).results[-1]
    assert row["learner/updates"] and ("learner/encoder_error" in row) == (name == "Predicting")


def test_the_whole_trainer_in_the_docs_learns():
    own = {"max_steps": 16384, "summary_freq": 4096, "hyperparameters": {"learning_rate": 3e-3}}
    rows = etude.learn(trained_by(f"{put('a.py', ACTOR_CRITIC)}:ActorCritic", behavior=own)).results
    assert max(row["episode_reward_mean"] for row in rows) > 60  # chance earns 22


def test_the_built_in_algorithms_use_nothing_more():
    """Apart from each other, their own hyperparameters and the names of types, which they never call."""
    for file in (ROOT / "trainers/etude/algorithms").glob("*.py"):
        tree = ast.parse(file.read_text())
        imported = {
            alias.name
            for node in tree.body
            if isinstance(node, ast.ImportFrom) and re.match(r"etude\.(?!algorithms)", node.module)
            for alias in node.names
        }
        for node in ast.walk(tree):
            node.annotation = node.returns = None
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        assert imported & used - {f"{file.stem.upper()}Hyperparameters"} <= set(plugins.__all__), file.name


def test_every_name_is_there_and_documented_and_an_encoder_waits_for_no_jax():
    text = PAGE.read_text()
    assert [
        it for it in plugins.__all__ if not (getattr(plugins, it) and re.search(rf"[`.]{it}\b", text))
    ] == []
    script = "import sys; from etude.plugins import Layers; sys.exit('jax' in sys.modules)"
    command("python", "-c", script)
