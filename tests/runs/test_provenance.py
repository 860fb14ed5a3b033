"""`provenance.json` and the copy of the code."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import etude
from etude.host.git import git_state
from etude.runs import code_copy
from etude.settings.typed_file import TypedFile
from tests.support.invoking import put
from tests.support.running import command, tiny, write

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="It makes a repository.")

LOGS = Path("results/ppo/run_logs")
ENVIRONMENT = """
from gymnasium.envs.classic_control import CartPoleEnv
from rules import wages

class Wage(CartPoleEnv):
    def step(self, action):
        return super().step(action)[0], wages.PAY, True, False, {}
"""
CONFIG = """
extends: ../common/base.yaml  # as typed
env_settings: {seed: !env "${SEED:-3}"}
"""


def project():
    put("common/wage.py", ENVIRONMENT)
    put("common/rules/wages.py", "PAY = 1.0\n")
    put("common/unused.py", "")
    write(tiny(env="wage.py:Wage", behavior={"max_steps": 256}), "common/base.yaml")
    return put("mine/c.yaml", CONFIG)


def git(*arguments, folder="."):
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", folder, *who, *arguments], text=True).strip()


def commit(folder="."):
    git("init", "-q", folder=folder)
    git("add", ".", folder=folder)
    git("commit", "-qm", "Start", folder=folder)
    return git("rev-parse", "HEAD", folder=folder)


def entries(logs=LOGS):
    return json.loads((logs / "provenance.json").read_text())


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != "copied-from.json")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def originals():
    names = ("mine/c.yaml", "common/base.yaml", "common/wage.py", "common/rules/wages.py")
    return {name: Path(name).read_bytes() for name in names}


def resume(steps, config=None):
    return etude.learn(config, resume=True, overrides={"max_steps": steps})


@pytest.mark.slow
@needs_git
def test_a_start_and_a_resume_after_the_project_has_moved_and_changed(tmp_path):
    Path("first").mkdir()
    os.chdir("first")
    config, head, before = project(), commit(), originals()
    command("learn", config, "--set", "summary_freq=128", env=os.environ | {"TOKEN": "hunter2", "SEED": "5"})
    assert etude.Run(LOGS.parent).settings["env_settings"]["seed"] == 5
    assert not any(b"hunter2" in data for data in files(Path("results")).values())

    os.chdir(shutil.move(Path.cwd(), tmp_path / "second"))
    assert "has changed" not in command("etude", "eval", "ppo").stderr
    put("common/rules/wages.py", "PAY = 20.0\n")
    warning = f"The code has changed since training: {Path('common/rules/wages.py').resolve()}."
    assert warning in command("learn", "--resume", "--set", "max_steps=512").stderr

    assert files(LOGS / "code") == before and files(LOGS / "code.2") == originals()
    keys = ("command", "resumed", "from_step", "git_commit", "git_dirty", "code", "initialized_from")
    assert [[entry[key] for key in keys] for entry in entries()] == [
        ["learn mine/c.yaml --set summary_freq=128", False, 0, head, False, "code", None],
        ["learn --resume --set max_steps=512", True, 256, head, True, "code.2", None],
    ]
    assert entries()[1]["versions"]["python"] == ".".join(map(str, sys.version_info[:3]))
    assert entries()[1]["machine"]["threads"] == 1


@pytest.mark.slow
@needs_git
def test_a_sweeps_trials_have_its_command_and_config_even_after_a_resume():
    project()
    put("common/sweep.yaml", "sweep: {parameters: {env_settings.env: ['wage.py:Wage']}}")
    config, head = put("mine/s.yaml", "extends: [c.yaml, ../common/sweep.yaml]"), commit("mine")
    typed = originals() | {name: Path(name).read_bytes() for name in (config, "common/sweep.yaml")}
    command("etude", "sweep", config, "--run-id", "s")
    logs = Path("results/s/0-seed3/run_logs")
    assert files(logs / "code") == typed == files(Path("results/s/code"))
    assert entries(logs)[0]["command"] == "etude sweep mine/s.yaml --run-id s"

    record = json.loads(Path("results/s/sweep.json").read_text())
    record["combinations"][0]["outcome"] = None  # as if the sweep had been stopped before this trial
    Path("results/s/sweep.json").write_text(json.dumps(record))
    shutil.rmtree(logs.parent)
    put(config, "threads: 2")
    said = command("etude", "sweep", "--run-id", "s", "--resume").stderr
    assert f"The config has changed since training: {Path(config).resolve()}." in said
    assert files(logs / "code") == typed and entries(logs)[0]["git_commit"] == head


def test_from_python_with_no_git(monkeypatch):
    monkeypatch.setenv("PATH", "")
    Path(".git").mkdir()
    first = etude.learn(project(), run_id="first")
    etude.learn("mine/c.yaml", initialize_from="first")
    (entry,) = entries()
    assert (entry["git_commit"], entry["git_dirty"]) == (None, None)
    assert entry["initialized_from"] == str(first.checkpoints[-1])
    assert shlex.split(entry["command"]) == sys.orig_argv
    assert files(LOGS / "code").items() >= originals().items()


def test_only_a_resume_that_trains_adds_an_entry_and_only_other_files_add_a_copy(caplog):
    config = project()
    etude.learn(config)
    resume(256)
    with pytest.raises(etude.SettingsError):
        etude.learn(resume=True, overrides={"max_steps": 512, "env_settings.num_envs": 2})
    resume(512)
    resume(768, config)
    assert [entry["code"] for entry in entries()] == ["code"] * 3 and "since training" not in caplog.text
    put("common/base.yaml", Path("common/base.yaml").read_text() + "# a note")
    resume(1024, config)
    assert "The config has changed since training" in caplog.text and entries()[-1]["code"] == "code.2"


def test_a_run_resumed_on_its_own_configuration_does_not_take_that_for_a_change(caplog):
    etude.learn(project())
    for steps in (512, 768):
        resume(steps, "results/ppo/configuration.yaml")
    assert "since training" not in caplog.text


@pytest.mark.parametrize("damage", [b'[{"comm', b"{}", b"\xff"])
def test_damaged_records_cost_no_run(damage, caplog):
    etude.learn(project())
    for name in ("provenance.json", "code/copied-from.json"):
        (LOGS / name).write_bytes(damage)
    assert resume(512).status == "finished"
    assert [(entry["from_step"], entry["code"]) for entry in entries()] == [(256, "code.2")]
    assert (LOGS / "provenance.json.damaged").read_bytes() == damage
    assert caplog.text.count("damaged,") == 2


def test_a_record_that_cannot_be_written_costs_no_run(caplog):
    etude.learn(project())
    (LOGS / "provenance.json").unlink()
    (LOGS / "provenance.json").mkdir()
    assert resume(512).status == "finished" and "Training goes on without" in caplog.text


def test_code_past_the_limit_is_not_copied_but_is_still_watched(caplog):
    LOGS.mkdir(parents=True)
    run, here = LOGS.parent.resolve(), Path.cwd()
    sizes = {"large.py": code_copy.MOST_BYTES - 1, "one.py": 1, "two.py": 1}
    code = {here / name: Path(put(name, "#" * size)) for name, size in sizes.items()}
    copy = code_copy.keep_copy(run, [TypedFile(None, b"threads: 1")], code, here)
    assert files(copy) == {"unnamed.yaml": b"threads: 1", "one.py": b"#", "two.py": b"#"}
    put("large.py", "")
    Path("two.py").unlink()
    code_copy.warn_of_changes(run)
    assert f"training: {here / 'large.py'}, {here / 'two.py'} (missing)." in caplog.text


@needs_git
@pytest.mark.skipif(os.name != "posix", reason="It writes a shell script.")
@pytest.mark.parametrize(
    ("key", "dirty"),
    [
        ("core.fsmonitor", False),
        ("filter.a.b.clean", False),
        ("filter.a.b.process", False),
        ("filter.a=b.clean", None),
        ("core.hooksPath", False),
    ],
)
@pytest.mark.parametrize("holder", ["repository", "repository/submodule"])
def test_a_repositorys_config_runs_nothing(key, dirty, holder):
    ran = Path("ran").absolute()
    program = Path(put("hooks/post-index-change", f"#!/bin/sh\ntouch '{ran}'\nexit 1")).absolute()
    program.chmod(0o755)
    for folder in ("repository/submodule", "repository"):
        put(f"{folder}/c.yaml", "threads: 1")
        put(f"{folder}/.gitattributes", f"*.yaml filter={key.partition('.')[2].rpartition('.')[0]}")
        head = commit(folder)
    git("config", key, program.parent if key == "core.hooksPath" else program, folder=holder)
    os.utime(f"{holder}/c.yaml", (1, 1))  # so that git has to read it again
    assert git_state(Path("repository")) == (head, dirty if holder == "repository" else False)
    assert not ran.exists()
    subprocess.run(["git", "-C", holder, "status"], capture_output=True, check=False)
    assert ran.exists()  # as it would have without the care


@needs_git
@pytest.mark.skipif(os.name != "posix", reason="It names a shell command.")
def test_a_partial_clone_fetches_nothing(monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    put("c.yaml", "threads: 1")
    head, tree = commit(), git("rev-parse", "HEAD^{tree}")
    Path(".git/objects", tree[:2], tree[2:]).unlink()
    for key, value in {"url": ".", "promisor": "true", "uploadpack": "touch ran; false"}.items():
        git("config", f"remote.origin.{key}", value)
    assert git_state(Path()) == (head, None) and not Path("ran").exists()
    subprocess.run(["git", "status"], capture_output=True, check=False)
    assert Path("ran").exists()


@needs_git
def test_a_repository_with_no_commit_has_no_state():
    git("init", "-q")
    assert git_state(Path()) == (None, None)
