"""Players that fail or quit, the editor, and what is refused."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import etude
from etude.environments.unity import player
from etude.environments.unity.server import Server
from etude.errors import RunStateError, SettingsError, TrainingError
from tests.support.running import rows, status, tiny, write
from tests.support.unity import build, journals, noted
from tests.support.unity.running import free_port, listening, on_unity, press_play
from tests.support.waiting import wait_until


def living():
    def lives(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [own[0]["pid"] for own in journals() if lives(own[0]["pid"])]


def test_only_the_player_that_crashed_is_restarted_and_its_log_is_kept(caplog):
    run = etude.learn(on_unity(env_settings={"num_envs": 2}, fault="crash", at=9, seeds=[2]), run_id="r")
    assert status(run.path)["status"] == "finished" and not status(run.path)["exact_resume"]
    assert (
        "Player-1" in caplog.text and "SIGKILL" in caplog.text and "The last line of the log" in caplog.text
    )
    assert "The last line" in (run.path / "run_logs/Player-1-prev.log").read_text()
    assert sorted(noted(own, "welcome")[0]["seed"] for own in journals()) == [1, 2, 4]
    assert [len(noted(own, "reset")) for own in journals()] == [1, 1, 1] and not living()
    assert max(row["episode_reward_max"] for row in rows(run.path)) <= 21  # no two episodes were joined


def test_restarts_have_a_limit_and_the_run_is_saved():
    with pytest.raises(TrainingError, match=r"(?s)SIGKILL.*max_lifetime_restarts is 1"):
        etude.learn(on_unity(env_settings={"max_lifetime_restarts": 1}, fault="crash", at=30), run_id="r")
    assert len(journals()) == 2 and status("results/r")["status"] == "failed"
    assert status("results/r")["timesteps_total"] > 0


def test_a_player_that_hangs_is_killed_and_restarted(caplog, monkeypatch):
    wait = player.UnityPlayer._wait

    def impatient(self):
        """Only once it hangs, since a busy machine may be slow to start one."""
        while self._server.calls.empty() and not any(
            own[-1]["event"] == "hanging" for own in journals() if own[0]["pid"] in living()
        ):
            time.sleep(0.001)
        self._launch = self._launch._replace(timeout=0.2)
        return wait(self)

    monkeypatch.setattr(player.UnityPlayer, "_wait", impatient)
    run = etude.learn(on_unity(fault="hang", at=5, seeds=[1]), run_id="r")
    assert status(run.path)["status"] == "finished" and "was silent for 0.2 s" in caplog.text
    assert len(journals()) == 2 and not living()


@pytest.mark.parametrize("fault", ["quit", "exit"])
def test_a_player_that_quits_saves_the_run(fault, caplog):
    run = etude.learn(on_unity(behavior={"max_steps": 9999}, fault=fault, at=200), run_id="r")
    assert status(run.path)["status"] == "interrupted" and status(run.path)["timesteps_total"] > 0
    assert "has quit, and the run is saved" in caplog.text and (run.path / "Clerk.onnx").exists()
    assert len(journals()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_player_outlives_learn(number):
    config = on_unity(env_settings={"num_envs": 2}, fault="hang", at=9, seeds=[1])
    with listening(write(config)) as process:
        wait_until(lambda: any(noted(own, "hanging") for own in journals()), process, "talk")
        hosts = [it.laddr.ip for it in psutil.Process(process.pid).net_connections() if it.status == "LISTEN"]
        assert hosts and set(hosts) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
        process.send_signal(number)
        assert process.wait() == (130 if number == signal.SIGINT else -number)
        wait_until(lambda: not living())


def test_the_editor_is_asked_to_play_once_and_its_stop_saves_the_run():
    port, config = free_port(), on_unity(behavior={"max_steps": 99999}, fault="quit", at=200)
    editor = config["env_settings"].pop("env")
    with listening(write(config), "--backend=unity", f"--base-port={port}") as process:
        press_play(editor, port, process)
        assert process.wait() == 0
    assert Path("talk").read_text().count("Press Play") == 1 and "has left Play" in Path("talk").read_text()
    assert status("results/r")["status"] == "interrupted" and status("results/r")["timesteps_total"] > 0


def test_a_second_player_on_a_port_is_sent_away():
    port, config = free_port(), on_unity(behavior={"max_steps": 10**8})
    with listening(write(config), f"--base-port={port}") as process:
        wait_until(lambda: journals() and noted(journals()[0], "step"), process, "talk")
        subprocess.run([build("Ledger", "other/Game"), "--mlagents-port", str(port)], check=True)
        assert [it["event"] for it in journals("other")[0]] == ["start", "closed"]
        process.terminate()
        assert process.wait() == 143


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("garbage", "sent 99 bytes that are no message"),
        ("nan", "sent a non-finite observation"),
        ("reward", "sent a non-finite reward"),
        ("short", "sent 2 numbers for the sensor 0, whose shape is"),
        ("mask", r"gave an action mask that allows no action \(agent \d+ of 'Clerk'\)"),
        ("frames", "sent a side-channel message that is cut short"),
        ("large", "sent a message of 5 MiB, and the limit is 4 MiB"),
    ],
)
def test_an_unusable_message_stops_the_run_and_says_what_it_was(fault, message, monkeypatch):
    monkeypatch.setattr(player, "LARGEST_MESSAGE", 4 * 2**20)
    with pytest.raises(TrainingError, match=f"Player-0 .* {message}"):
        etude.learn(on_unity(fault=fault, at=9), run_id="r")
    assert status("results/r")["status"] == "failed" and not living()


def test_a_message_beyond_grpcs_usual_limit_is_read():
    assert status(etude.learn(on_unity(fault="large", at=9), run_id="r").path)["status"] == "finished"


def test_a_late_behavior_with_no_settings_stops_the_run_which_resumes_once_it_has_some():
    config = on_unity(arrivals=[[30, "Late", 0, 0]])
    with pytest.raises(TrainingError, match="has a behavior 'Late', and the config has no settings for it"):
        etude.learn(config, run_id="r")
    config["behaviors"]["Late"] = config["behaviors"]["Clerk"]
    assert etude.learn(config, run_id="r", resume=True).behaviors == ["Clerk", "Late"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"api": "2.0.0"}, "speaks version 2.0.0 of the communication API"),
        ({"names": ["Clerc"]}, "behavior 'Clerk', and the config has no settings.*Did you mean 'Clerc'"),
        ({"no_such_option": 1, "game": "None"}, r"(?s)exited with status 1 before it connected.*KeyError"),
        ({"fault": "quit"}, "has quit, before any agent had taken a step"),
        ({"trainer": "dqn"}, "trainer_type dqn"),
    ],
)
def test_a_start_that_fails_says_why_and_leaves_nothing(options, message):
    with pytest.raises(SettingsError, match=message):
        etude.learn(on_unity(**options), run_id="a/r")
    assert not Path("results").exists() and not living()


def test_force_replaces_a_run_only_once_the_game_has_started():
    before = rows(etude.learn(on_unity(), run_id="r").path)
    with pytest.raises(SettingsError, match="speaks version"):
        etude.learn(on_unity(api="2.0.0"), run_id="r", force=True)
    with pytest.raises(RunStateError, match="cannot replace the run it starts from"):
        etude.learn(on_unity(), run_id="r", force=True, initialize_from="r")
    assert rows("results/r") == before and not Path("results/.trash").exists()
    etude.learn(on_unity(), run_id="r", force=True)
    (trashed,) = Path("results/.trash/r").iterdir()
    assert rows(trashed) == before


def test_a_resume_refuses_a_game_that_has_changed():
    etude.learn(on_unity(), run_id="r")
    changed = on_unity(behavior={"max_steps": 512}, continuous=2)
    with pytest.raises(SettingsError, match=r"2 continuous actions.*this run's 'Clerk' has .* 1 continuous"):
        etude.learn(changed, run_id="r", resume=True)
    with pytest.raises(SettingsError, match=r"was trained on .*Game.x86_64 with other observations"):
        etude.learn(changed, run_id="r", resume=True, overrides={"env_settings.env": "CartPole-v1"})


@pytest.mark.parametrize("host", ["127.0.0.1", "::1", "another run"])
def test_a_busy_port_is_named(host):
    if host == "::1" and not any(it.address == "::1" for own in psutil.net_if_addrs().values() for it in own):
        pytest.skip("no IPv6")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    holder = Server(0) if host == "another run" else socket.create_server((host, 0), family=family)
    port = holder.port if host == "another run" else holder.getsockname()[1]
    try:
        with pytest.raises(SettingsError, match=f"Cannot listen for Unity on port {port}.*--base-port"):
            etude.learn(on_unity(env_settings={"base_port": port}), run_id="r")
    finally:
        holder.close()
    assert not journals() and not Path("results").exists()


def test_a_build_that_is_missing_or_cannot_run_is_named():
    for own in ({"env": "builds/None.x86_64"}, {"env": "builds/None", "backend": "unity"}):
        with pytest.raises(SettingsError, match="There is no Unity build builds/None"):
            etude.learn(tiny(env_settings=own))
    os.chmod(build("Ledger"), 0o644)  # noqa: PTH101
    with pytest.raises(SettingsError, match=r"Cannot start the Unity build .*chmod \+x"):
        etude.learn(tiny(env="builds/Game"))


def test_a_build_is_sought_beside_the_config_first():
    config = on_unity() | {"env_settings": {"env_path": "builds/Game"}}
    assert etude.settings.load(write(config, "a/c.yaml")).env_settings.env == str(
        Path.cwd() / "builds/Game.x86_64"
    )
    beside = build("Ledger", "a/builds/Game.x86_64")
    assert etude.settings.load("a/c.yaml").env_settings.env == beside


EDITOR = {"env_settings.env": None, "env_settings.backend": "unity"}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (EDITOR | {"evaluation.episodes": 1}, "evaluation needs a build"),
        (EDITOR | {"env_settings.num_envs": 2}, "num_envs needs a build"),
        ({"env_settings.num_workers": 1}, "Unity takes no num_workers"),
        ({"env_settings.ray": "local"}, "Unity takes no ray"),
        ({"env_settings.wrappers": "etude.wrappers:ActionNoise"}, "Unity takes no wrappers"),
        ({"evaluation.env_kwargs.a": 1}, "Unity takes no env_kwargs"),
        ({"network_settings.critic_only": "a"}, "critic_only is not built for Unity"),
        ({"report": "info_sum/cost"}, "no info_sum/cost"),
        ({"environment_parameters.a": "text"}, "are numbers, and 'text' is not one"),
        ({"environment_parameters.é": 1}, "ASCII names"),
        ({"environment_parameters.a": {"value": 1, "mode": "scale"}}, "mode: scale"),
    ],
)
def test_what_unity_cannot_do_is_refused_by_name_before_it_starts(overrides, message):
    with pytest.raises(SettingsError, match=message):
        etude.learn(on_unity(), overrides=overrides)
    assert not journals() and not Path("results").exists()


def test_hindsight_is_refused():
    with pytest.raises(SettingsError, match="hindsight needs compute_reward"):
        etude.learn(on_unity(trainer="sac"), overrides={"hyperparameters.hindsight.goals": 4})
