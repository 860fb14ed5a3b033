"""What is learned from, and what the game is told."""

import itertools
import os
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml

import etude
from etude.environments.unity.agents import Team
from etude.environments.unity.protocol import MESSAGES
from etude.training.behavior import BehaviorRun
from tests.support.running import command, rows, status, write
from tests.support.unity import journals, noted
from tests.support.unity.running import on_unity

GROWING = [[9, "Clerk", 0, 0], [20, "Late", 0, 5], [21, "Late", 0, 5], [40, "Late", 1, 6]]
GROWING += [[frame, "Late", 0, 5] for frame in (60, 61)] + [[70, "Clerk", 0, 0]] * 4


@pytest.fixture
def samples(monkeypatch):
    """Each behavior's rollouts, as its trainer gets them."""
    seen, learn = {}, BehaviorRun.learn

    def spy(run, own, sample, *rest):
        seen.setdefault(run.name, []).append(sample.rollouts[run.name])
        return learn(run, own, sample, *rest)

    monkeypatch.setattr(BehaviorRun, "learn", spy)
    return seen


def steps_of(rollouts):
    """For each step, its rollout and place. A lane's come in order."""
    return [(it, place) for it in rollouts for place in zip(*np.nonzero(it.valid), strict=True)]


def lesson(value, **criteria):
    return {"name": str(value), "value": value} | ({"completion_criteria": criteria} if criteria else {})


def sampler(kind, **parameters):
    return {"sampler_type": kind, "sampler_parameters": parameters}


@pytest.mark.parametrize(("trainer", "players"), [("ppo", 2), ("poca", 1), ("sac", 1)])
def test_no_step_is_lost_repeated_or_given_to_another_agent_while_the_game_grows(trainer, players, samples):
    config = on_unity(
        names=["Clerk", "Late"],
        trainer=trainer,
        env_settings={"num_envs": players},
        arrivals=GROWING,
        churn=True,
    )
    for own in config["behaviors"].values():  # one update each, since each shape is compiled for
        own["hyperparameters"]["buffer_size"] = 256
    run = etude.learn(config, run_id="r")
    assert len(journals()) == players
    taken = {tuple(it["step"]): it["action"] for own in journals() for it in noted(own, "step")}
    learned = Counter()
    for name in ("Clerk", "Late"):
        for rollout, place in steps_of(samples[name]):
            episode, step, seed = key = tuple(rollout.observations[0][place].tolist())
            learned[key] += 1
            assert rollout.next_observations[0][place].tolist() == [episode, step + 1, seed]
            assert rollout.episode_steps[place] == step
            assert np.clip(rollout.actions[place], [-1, 0, 0], [1, 2, 1]).tolist() == taken[key]
            assert rollout.rewards[place] == step + 1 or (trainer == "poca" and name == "Late")
            assert not (rollout.truncated[place] and step % 2 == 0)  # only even lengths time out
        assert [row for row in rows(run.path) if row["behavior"] == name][-1]["timesteps_total"] == len(
            steps_of(samples[name])
        )
    assert set(learned.values()) == {1}
    assert all((episode, step - 1, seed) in learned for episode, step, seed in learned if step)
    assert [len(noted(own, "reset")) for own in journals()] == [1] * players
    assert all(len({it.rewards.shape[1] for it in own}) > 1 for own in samples.values())  # lanes were added
    assert sorted(path.name for path in run.path.glob("*.onnx")) == ["Clerk.onnx", "Late.onnx"]
    if trainer == "poca":
        for rollout, place in steps_of(samples["Late"]):
            mates = rollout.mates.observations[1][place][rollout.mates.present[place], 0]
            assert set(mates) <= {rollout.observations[1][place][0]}  # of its own group
        assert max(it.mates.present.sum(-1).max(initial=0) for it in samples["Late"]) == 3


def test_the_command_tells_each_player_all_that_it_needs():
    config = on_unity(top={"engine_settings": {"width": 640, "time_scale": 5}})
    del config["env_settings"]["env"]
    flags = ["--num-envs=2", "--num-areas=3", "--no-graphics-monitor", "--height=48", "--seed=40"]
    game_flags = ["--seed", "a b; $(c)", "-h"]
    done = command(
        "learn",
        *(write(config), "--env", "builds/Game", "--run-id=r", *flags, "--env-args", *game_flags),
        env={"HTTPS_PROXY": "localhost:1", "http_proxy": "localhost:1", **os.environ},
    )
    assert done.stdout.strip().endswith("results/r") and "no effect" not in done.stderr
    ports = set()
    for number, journal in enumerate(sorted(journals(), key=lambda it: noted(it, "welcome")[0]["seed"])):
        *headless, _, port, _, log = journal[0]["arguments"][:-3]
        ports.add(port)
        assert (
            headless == ["-nographics", "-batchmode"] * number and journal[0]["arguments"][-3:] == game_flags
        )
        assert Path(log) == Path(f"results/r/run_logs/Player-{number}.log").resolve()
        assert Path(log).read_text() == "The first line of the log\n"
        assert not journal[0]["proxies"]
        assert noted(journal, "welcome") == [
            {"event": "welcome", "seed": 40 + number, "num_areas": 3, "api": "1.5.0"}
        ]
        assert [it["values"] for it in noted(journal, "engine")] == [[640, 48], [5], [5.0], [-1], [60]]
        assert journal[-1]["event"] == "closed"
    assert len(ports) == 2


def test_unity_draws_from_its_own_samplers_and_etude_from_the_others(samples):
    parameters = {
        "mass": sampler("uniform", min_value=1, max_value=2),
        "gap": sampler("multirangeuniform", intervals=[[1, 2], [5, 6]], seed=7),
        "wind": {
            "curriculum": [
                lesson(sampler("gaussian", mean=3), measure="progress", threshold=0.4),
                lesson(True),
            ]
        },
        "size": sampler("log_uniform", min_value=1, max_value=100) | {"target": "level"},
    }
    config = on_unity(behavior={"max_steps": 512}, top={"environment_parameters": parameters})
    first, *_, last = rows(etude.learn(config, run_id="r").path)
    sent = {
        key: [it for it in noted(journals()[0], "parameter") if it["key"] == key]
        for key in (*parameters, "level")
    }
    assert [(it["sampler"], it["numbers"]) for it in sent["mass"]] == [(0, [1, 2])]
    assert [(it["sampler"], it["numbers"], it["seed"]) for it in sent["gap"]] == [(2, [1, 2, 5, 6], 7)]
    assert [it.get("numbers", it.get("value")) for it in sent["wind"]] == [[3, 1], 1]
    assert len(sent["level"]) == last["training_iteration"] and not sent["size"]
    assert sent["mass"][0]["exchanges"] == sent["level"][0]["exchanges"] == 0 < sent["wind"][1]["exchanges"]
    assert first["parameters/mass/mean"] is None is first["parameters/wind/mean"]
    assert last["parameters/wind/mean"] == 1
    assert first["parameters/size/max"] == pytest.approx(sent["level"][0]["value"])
    assert len(noted(journals()[0], "reset")) == 1


def test_an_episode_counts_for_the_lesson_in_which_it_began_and_a_lesson_may_ask_for_a_reset():
    class Check(etude.Callback):
        def __init__(self):
            self.levels = []

        def on_episode_end(self, episode):
            self.levels.append(episode.parameters["level"])

    lessons = [lesson(1, threshold=0), lesson(2, threshold=0, require_reset=True), lesson(3)]
    config = on_unity(
        behavior={"max_steps": 512}, top={"environment_parameters": {"level": {"curriculum": lessons}}}
    )
    etude.learn(config, run_id="r", callbacks=[check := Check()])
    assert 1 in check.levels[check.levels.index(2) - 2 :] and set(check.levels[check.levels.index(3) :]) == {
        3
    }
    events = [(it["event"], it.get("value")) for it in journals()[0] if it["event"] in ("parameter", "reset")]
    assert events == [("parameter", 1), ("reset", None), ("parameter", 2), ("parameter", 3), ("reset", None)]


def test_a_lesson_waits_for_a_behavior_that_has_not_appeared(caplog):
    lessons = [lesson(1, measure="progress", behavior="Never", threshold=0.1), lesson(2)]
    config = on_unity(
        names=["Clerk", "Never"], top={"environment_parameters": {"level": {"curriculum": lessons}}}
    )
    run = etude.learn(config, run_id="r")
    assert status(run.path)["status"] == "finished" and run.behaviors == ["Clerk"]
    assert [it["value"] for it in noted(journals()[0], "parameter")] == [1]
    assert "No agent of the game had these behaviors: 'Never'" in caplog.text


def test_the_games_statistics_are_in_results_and_can_stop_the_run():
    run = etude.learn(
        on_unity(behavior={"max_steps": 9999}, top={"stop": {"stats/Ledger/latest": 100}}), run_id="r"
    )
    *_, before, last = rows(run.path)
    assert before["stats/Ledger/latest"] < 100 <= last["stats/Ledger/latest"]
    assert last["stats/Ledger/mean"] == last["stats/Ledger/histogram"] == 2
    assert last["stats/Ledger/sum"] == 2 * (last["stats/Ledger/latest"] - before["stats/Ledger/latest"])


def test_a_time_limit_cuts_episodes_that_the_game_does_not(samples):
    etude.learn(on_unity(env_settings={"max_episode_steps": 2}), run_id="r")
    steps = steps_of(samples["Clerk"])
    assert {it.episode_steps[place] for it, place in steps} == {0, 1}
    assert max(it.observations[0][place][1] for it, place in steps) == 5


def test_a_player_from_before_hybrid_actions_gets_them_in_the_old_field():
    etude.learn(
        on_unity(
            api="1.0.0", continuous=0, trainer="sac", behavior={"hyperparameters": {"buffer_init_steps": 999}}
        ),
        run_id="r",
    )
    assert {it["action"][0] for it in noted(journals()[0], "step")} == {0, 1, 2}


def test_a_resume_restores_all_but_the_game_and_still_has_settings_for_what_may_come(caplog):
    lessons = [lesson(1, threshold=0), lesson(2)]
    config = on_unity(
        names=["Clerk", "Late"], top={"environment_parameters": {"level": {"curriculum": lessons}}}
    )
    before = rows(etude.learn(config, run_id="r").path)
    on_unity(arrivals=[[5, "Late", 0, 0]])
    raised = {"behaviors.Clerk.max_steps": 512, "env_settings.num_envs": 2}
    run = etude.learn(run_id="r", resume=True, overrides=raised)
    assert rows(run.path)[: len(before)] == before and run.behaviors == ["Clerk", "Late"]
    assert "everything is restored but the game's own state" in caplog.text
    assert not status(run.path)["exact_resume"]
    first, *resumed = journals()
    assert [[it["value"] for it in noted(own, "parameter")] for own in resumed] == [[2], [2]]
    assert len({noted(own, "welcome")[0]["seed"] for own in (first, *resumed)}) == 3
    assert etude.load_policy(run.path, "best", behavior="Clerk").masked


def test_default_settings_serve_every_behavior_and_a_script_may_play_one():
    Path("rule.py").write_text(
        "def act(seen, action_mask):\n"
        "    return {'continuous': [0.25], 'discrete': [action_mask[:3].argmax(), 1]}"
    )
    config = on_unity(arrivals=[[3, "Late", 0, 0]])
    config["default_settings"], config["behaviors"] = (
        config["behaviors"]["Clerk"],
        {"Clerk": {"policy": "rule.py:act"}},
    )
    run = etude.learn(config, run_id="r")
    assert run.behaviors == ["Late"]
    assert sum(it["action"][::2] == [0.25, 1] for it in noted(journals()[0], "step")) > 256
    assert set(yaml.safe_load((run.path / "configuration.yaml").read_text())["behaviors"]) == {
        "Clerk",
        "Late",
    }


@pytest.mark.slow
@pytest.mark.parametrize("behaviors", [("SoccerTwos", "SoccerTwos"), ("Striker", "Goalie")])
def test_under_self_play_one_team_learns_and_its_games_are_rated(behaviors, samples):
    own = {"self_play": {"save_steps": 64, "swap_steps": 64, "team_change": 128}}
    top = {"evaluation": {"episodes": 6}}
    config = on_unity("SoccerTwos", behaviors, "poca", own, top=top, fields=2, behaviors=behaviors)
    run = etude.learn(config, run_id="r")
    for name in set(behaviors):
        last = [row for row in rows(run.path) if row["behavior"] == name][-1]
        assert last["self_play/elo"] != 1200 and -1 <= last["group_reward_mean"] <= 1
        assert sum(last[f"evaluation/{it}_rate"] for it in ("win", "draw", "loss")) == pytest.approx(1)
        assert last["evaluation/episodes_this_iter"] == 12  # two agents in each game
        assert all(it.mates.present[it.valid].all() for it in samples[name])
    frames = noted(journals()[0], "closed")[0]["exchanges"] - 1
    learned = sum(it.steps for own in samples.values() for it in own)
    assert learned == sum(row["timesteps_total"] for row in rows(run.path) if row["done"])
    assert 0.4 < learned / (8 * frames) <= 0.5  # of eight agents, four learn at any time


@pytest.mark.slow
def test_a_sweep_gives_its_trials_ports_of_their_own():
    write(on_unity(env_settings={"base_port": 1}))
    command("etude", "sweep", "c.yaml", "--run-id=s", "--seeds=2", "--jobs=2")
    assert [status(path)["status"] for path in Path("results/s").glob("*/run_logs/..")] == ["finished"] * 2


UNTRAINED = {"hyperparameters": {"buffer_init_steps": 9999}}  # for SAC, so that nothing is compiled


def test_a_late_behavior_may_be_the_first_under_self_play():
    arrivals = [[5, "Late", team, 0] for team in (0, 1)]
    config = on_unity(names=["Clerk"], trainer="sac", behavior=UNTRAINED, arrivals=arrivals)
    config["behaviors"]["Late"] = config["behaviors"]["Clerk"] | {"self_play": {"swap_steps": 20}}
    assert rows(etude.learn(config, run_id="r").path)[-1]["self_play/elo"] != 1200


def test_a_run_does_not_wait_for_ever_for_a_behavior_that_has_gone(monkeypatch, caplog):
    monkeypatch.setattr("etude.training.absence.LONGEST_ABSENCE", 500)
    game = {"arrivals": [[5, "Late", 0, 0]], "leavers": [[20, -1, True]]}
    run = etude.learn(
        on_unity(names=["Clerk", "Late"], trainer="sac", behavior=UNTRAINED, **game), run_id="r"
    )
    assert "'Late' has no agent now" in caplog.text
    assert status(run.path)["reason"] == "no agent of 'Late' is left"
    assert (rows(run.path)[-1]["behavior"], rows(run.path)[-1]["done"]) == ("Late", True)


def test_a_group_that_never_empties_still_has_games_and_keeps_its_mates():
    team, info = Team(0, itertools.count(), None), partial(MESSAGES["AgentInfo"], group=7)
    a, b = team.hear([info(id=0), info(id=1)]).deciding
    first = a.game
    c, _ = team.hear([info(id=0), info(id=0, done=True, group_reward=1), info(id=1, group_reward=1)]).deciding
    assert c is not a and c.game is first and first.members == {b, c}
    team.hear([info(id=1, done=True, group_reward=2), info(id=0, group_reward=2)])
    assert not first.members and first.group_reward == 3
    assert c.game is not first and (c.game.band, c.game.group_reward) == (first.band, 0)
