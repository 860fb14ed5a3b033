"""The `learn` command: its streams, its exit statuses, and what it does to the results folder."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from etude.settings.engine import EngineSettings
from etude_cli.main import learn as learn_command
from tests.support.running import BIN, clockless, command, rows, support, tiny, weights, write


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_run_writes_its_folder_and_prints_only_that():
    done = command("learn", write(tiny(env=support("probes.py:Chatty"))), "--run-id", "a/b")
    folder = Path("results/a/b").resolve()
    assert done.stdout == f"{folder}\n"
    for expected in (
        "from Python",
        "from C",
        "Step 1,024 of 1,024",
        "Timer",
        "Finished at step 1,024: max_steps.",
    ):
        assert expected in done.stderr
    assert "\x1b" not in done.stderr and " \n" not in done.stderr
    assert {path.name for path in folder.iterdir()} == {
        "configuration.yaml",
        "result.json",
        "progress.csv",
        "Agent",
        "Agent.onnx",
        "checkpoints",
        "run_logs",
    }
    assert {path.name for path in (folder / "run_logs").iterdir()} == {
        "timers.json",
        "training_status.json",
        "learn.log",
        "location.json",
        "provenance.json",
        "code",
    }


def test_json_streams_while_the_run_holds_its_id():
    config = write(tiny(callbacks=[support("probes.py:WaitsForFile"), support("probes.py:AddsKeys")]))
    with subprocess.Popen(
        [BIN / "learn", config, "--json", "--quiet"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as first:
        try:
            line = first.stdout.readline()
            assert json.loads(line)["mine/double"] == 512
            assert "in use" in command("learn", config, "--force", status=3).stderr
        finally:
            Path("go").touch()
        streamed = [json.loads(line), *map(json.loads, first.stdout)]
        assert (first.wait(), first.stderr.read()) == (0, "")
    assert streamed == rows("results/ppo")


def test_only_force_replaces_a_run_and_a_mistake_cannot_cost_it():
    config = write(tiny())
    command("learn", config)
    Path("results/ppo/notes.txt").write_text("mine")
    before = contents("results/ppo")

    assert "--force" in command("learn", config, status=3).stderr
    forceful = write(tiny(checkpoint_settings={"force": True}), "forceful.yaml")
    assert "only --force replaces" in command("learn", forceful, status=3).stderr
    for mistake in (
        "max_stepz=5",
        "env_settings.env=CartPol-v1",
        "environment_parameters.gravty=1",
        "stop.nothing=1",
    ):
        command("learn", config, "--force", "--set", mistake, status=2)
    assert "starts from" in command("learn", config, "--force", "--initialize-from=ppo", status=3).stderr
    assert contents("results/ppo") == before

    done = command("learn", config, "--force", "--set", "max_steps=256")
    [kept] = Path("results/.trash").rglob("notes.txt")
    assert str(kept.parent) in done.stderr
    assert sorted(contents(kept.parent).values()) == sorted(before.values())
    assert not Path("results/ppo/notes.txt").exists()
    assert [path.name for path in Path("results/ppo/checkpoints").iterdir()] == ["256"]
    assert len(rows("results/ppo")) == len(list(Path("results/ppo/Agent").iterdir())) == 1


def test_a_bad_key_is_named_with_its_place_and_creates_nothing():
    Path("c.yaml").write_text("behaviors:\n  CartPole-v1:\n    hyperparameters:\n      learning_rat: 3e-4\n")
    message = command("learn", "c.yaml", status=2).stderr
    assert "c.yaml:4" in message
    assert "learning_rate" in message
    assert "Traceback" not in message
    assert "Traceback" in command("learn", "c.yaml", "--debug", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["c.yaml"]


@pytest.mark.parametrize(
    "arguments",
    [
        ("--run-id", ".."),
        ("--run-id", ""),
        ("--time-limit", "soon"),
        ("--env-args", "--x"),
        ("--num-envs", "0"),
    ],
    ids=" ".join,
)
def test_bad_usage_creates_nothing(arguments):
    command("learn", "--env", "CartPole-v1", *arguments, status=2)
    assert not list(Path().iterdir())


def test_with_no_config_one_line_points_to_a_better_start():
    start = ["--env", "CartPole-v1", "--set", "max_steps=1", "--set", "hyperparameters.buffer_size=8"]
    assert command("learn", *start, "--resume-or-start").stderr.count("`etude init CartPole-v1 >") == 1
    assert "etude init" not in command("learn", *start, "--resume-or-start").stderr


@pytest.mark.slow
def test_a_saved_config_repeats_its_run_from_any_folder():
    Path("project").mkdir()
    shutil.copy(support("probes.py"), "project/my_code.py")
    config = tiny(
        env="my_code:Counting",
        callbacks=["my_code.py:AddsKeys"],
        env_settings={
            "seed": -1,
            "wrappers": [{"class": "gymnasium.wrappers:ClipReward", "kwargs": {"max_reward": 1}}],
        },
    )
    first = command("learn", write(config, "project/c.yaml")).stdout.strip()
    Path("elsewhere").mkdir()
    again = command("etude", "learn", f"{first}/configuration.yaml", cwd="elsewhere").stdout.strip()
    assert first != again
    assert (clockless(first), weights(first)) == (clockless(again), weights(again))
    assert rows(first)[-1]["episode_reward_max"] == 5  # 15 without the wrapper


def test_flags_beat_a_config_on_standard_input_and_unity_flags_do_nothing():
    config = tiny(
        env="Acrobot-v1", env_settings={"num_envs": 2}, checkpoint_settings={"run_id": "file"}, device="gpu"
    )
    config["behaviors"] = {"Other": {"trainer_type": "sac"}} | config["behaviors"]
    given = {"env": "CartPole-v1", "seed": 7, "num_envs": 4, "timeout_wait": 9.5, "max_lifetime_restarts": 2}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in given.items()]
    flags += ["--run-id=flag", "--behavior=Agent", "--device=cpu", "--deterministic", "--resume-or-start"]
    done = command(
        "learn", "-", *flags, "--set=max_steps=2.56e2", "--no-graphics", input=yaml.safe_dump(config)
    )
    assert "no effect here: --no-graphics" in done.stderr
    saved = yaml.safe_load(Path("results/flag/configuration.yaml").read_text())
    [(name, behavior)] = saved["behaviors"].items()
    assert saved["env_settings"].items() >= given.items()
    assert (name, saved["device"], behavior["max_steps"]) == ("Agent", "cpu", 256)
    assert behavior["network_settings"]["deterministic"]


def test_help_and_settings_errors_import_no_jax():
    for arguments in (["--help"], ["--env", "CartPole-v1", "--set", "max_stepz=1"], ["--env", "Nothing-v0"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "etude_cli", "learn", *arguments],
            capture_output=True,
            text=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "click" in imported
        assert "jax" not in imported


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_panel_shows_lessons_and_keeps_users_text_as_text():
    import pty

    hostile = "[bold]x\x1b[31m"
    lessons = [
        {"name": hostile, "value": 1.0, "completion_criteria": {"threshold": 400}},
        {"name": "b", "value": 0.5},
    ]
    config = tiny(environment_parameters={"length": {"curriculum": lessons}})
    config["behaviors"] = {f"../{hostile}": config["behaviors"]["Agent"]}
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        [BIN / "learn", write(config)], stdout=subprocess.DEVNULL, stderr=terminal, env=environment
    ) as process:
        os.close(terminal)
        shown = b""
        with pytest.raises((OSError, EOFError)):
            while chunk := os.read(screen, 65536):
                shown += chunk
            raise EOFError
    os.close(screen)
    assert process.returncode == 0
    assert rb"length: [bold]x\x1b[31m (1 of 2), waiting for reward" in shown
    assert b"x\x1b[31m" not in shown
    assert b"1,024 of 1,024" in shown
    assert {path.name for path in Path("results").iterdir()} == {".locks", "ppo"}


def test_help_shows_a_flag_for_each_setting_of_the_engine():
    shown = CliRunner().invoke(learn_command, ["--help"]).stdout.split()
    assert {f"--{key.replace('_', '-')}" for key in EngineSettings.model_fields} <= set(shown)


def test_inference_passes_on_a_flag_that_is_zero(monkeypatch):
    passed = {}
    monkeypatch.setattr("etude_cli.commands.eval.command.callback", lambda **given: passed.update(given))
    CliRunner().invoke(learn_command, ["--inference", "--time-scale=0"], catch_exceptions=False)
    assert passed["assignments"] == ["engine_settings.time_scale=0.0"]
