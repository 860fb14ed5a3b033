import json
import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

from etude_cli.main import etude

OLD = "default: {trainer: ppo, batch_size: 64}\nЁжик: {max_steps: 5.0e5}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.yaml").write_text(OLD, "utf-8")


def run(*arguments, stdin=None):
    return CliRunner().invoke(etude, arguments, input=stdin, catch_exceptions=False)


def test_the_output_is_a_config_that_checks_to_itself():
    first = run("check", "old.yaml")
    second = run("check", "-", stdin=first.stdout_bytes)
    assert (first.exit_code, second.exit_code, second.stdout) == (0, 0, first.stdout)
    assert "old.yaml: Read as ML-Agents' pre-merge format" in first.stderr
    assert second.stderr == ""


def test_side_files_assignments_and_json(tmp_path):
    (tmp_path / "c.yaml").write_text("Ёжик: {thresholds: [1], parameters: {h: [1, 2]}}", "utf-8")
    (tmp_path / "s.yaml").write_text("m: {sampler-type: uniform}")
    result = run(
        "check", "old.yaml", "--curriculum=c.yaml", "--sampler=s.yaml", "--set=max_steps=1e6", "--json"
    )
    resolved = json.loads(result.stdout)
    assert resolved["behaviors"]["Ёжик"]["max_steps"] == 1_000_000
    assert list(resolved["environment_parameters"]) == ["h", "m"]


def test_a_mistake_exits_2_with_nothing_on_standard_output():
    result = run("check", "-", stdin="behaviors:\n  '[bold]':\n    max_step: 1\n")
    assert (result.exit_code, result.stdout) == (2, "")
    assert (
        "Error: <stdin>:3: behaviors.[bold].max_step: Unknown key. Did you mean 'max_steps'" in result.stderr
    )


def test_what_learn_refuses_passes_with_a_warning():
    result = run("check", "old.yaml", "--set", "policy=random", "--set", "self_play.window=3")
    assert result.exit_code == 0
    assert "`learn` refuses this: A behavior with a `policy` is not trained" in result.stderr


def test_it_imports_nothing_heavy_and_none_of_the_users_code_and_always_writes_utf8(tmp_path):
    (tmp_path / "hooks.py").write_text("raise SystemExit(9)")
    command = [sys.executable, "-X", "importtime", "-c", "from etude_cli.main import etude; etude()"]
    done = subprocess.run(
        [*command, "check", "old.yaml", "--set", "callbacks=hooks:Mine"],
        capture_output=True,
        check=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    imported = {line.rpartition(b"|")[2].strip().decode("cp1252") for line in done.stderr.splitlines()}
    assert imported & {"pydantic", "jax", "gymnasium", "numpy", "hooks"} == {"pydantic"}
    assert "Ёжик" in done.stdout.decode()


def test_schema():
    assert "behaviors" in json.loads(run("schema").stdout)["properties"]
