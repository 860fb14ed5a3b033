"""Scoring and watching a policy in a player of its own."""

import csv
import json
from pathlib import Path

import etude
from etude.environments.unity.launch import for_training
from etude.inference.players import NamedPlayer
from etude.inference.unity import evaluation_of
from etude.settings import load
from tests.support.running import clockless, command, rows, weights, write
from tests.support.scoring import invoke
from tests.support.unity import build, journals, noted
from tests.support.unity.running import free_port, listening, on_unity, press_play

LESSONS = [{"name": "a", "value": 1, "completion_criteria": {"threshold": 999}}, {"name": "b", "value": 2}]


def table(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_evaluating_has_its_own_player_on_the_last_lesson_and_changes_nothing_that_is_learned():
    top = {"environment_parameters": {"level": {"curriculum": LESSONS}}}
    plain = etude.learn(on_unity(top=top), run_id="plain")
    run = etude.learn(on_unity(top=top | {"evaluation": {"episodes": 5, "interval": 128}}), run_id="r")
    assert weights(run.path) == weights(plain.path)
    assert [row["episode_reward_mean"] for row in rows(run.path)] == [
        row["episode_reward_mean"] for row in clockless(plain.path)
    ]
    assert [row["evaluation/episodes_this_iter"] for row in rows(run.path)] == [5, 5]
    _, _, first, second = journals()
    assert noted(first, "welcome") == noted(second, "welcome")
    assert [it["value"] for it in noted(first, "parameter")] == [2]
    assert first[0]["arguments"][-1].endswith("r/run_logs/Player-evaluation.log")

    scored = json.loads(command("learn", "--run-id=r", "--inference", "--json", "--no-graphics").stdout)
    assert scored["episode_reward_mean"] == rows(run.path)[-1]["evaluation/episode_reward_mean"]
    assert "-nographics" in journals()[-1][0]["arguments"]


def test_eval_scores_the_first_games_to_begin_and_traces_them():
    etude.learn(on_unity(), run_id="r")
    build("Ledger", agents=8, arrivals=[[1, "Stranger", 0, 0]])
    flags = ["--episodes=8", "--episodes-out=episodes.csv", "--trace=trace.csv", "--param=level=4"]
    done = command("etude", "eval", "r", *flags)
    assert "Nothing was trained for the behavior 'Stranger'" in done.stderr
    episodes, trace = table("episodes.csv"), table("trace.csv")
    assert sorted(int(row["agent"]) for row in episodes) == list(range(8))  # no short one has played twice
    assert len({row["length"] for row in episodes}) > 2
    for number, row in enumerate(episodes):
        own = [it for it in trace if it["episode"] == str(number)]
        assert [float(it["reward"]) for it in own] == list(range(1, int(row["length"]) + 1))
        assert {(it["agent"], it["observation/1/1"]) for it in own} == {(row["agent"], "4.0")}


def test_a_games_steps_are_handed_on_while_later_games_are_still_to_be_played():
    evaluation, ticks, handed_at = evaluation_of(load(on_unity())), [], []
    evaluation.play(
        NamedPlayer("random").lineup(["Clerk"]),
        episodes=40,
        watch=ticks.append,
        on_step=lambda _: handed_at.append(len(ticks)),
        behavior="Clerk",
    )
    assert handed_at[0] <= 6 and handed_at[-1] == len(ticks) > 20  # no game has more than 6 steps


def test_eval_gives_the_games_statistics_and_compares_by_one():
    write(on_unity())
    flags = ["c.yaml", "--policy=random", "--episodes=9"]
    scored = json.loads(command("etude", "eval", *flags, "--metric=stats/Ledger/sum", "--json").stdout)
    assert scored["stats/Ledger/mean"] == 2 and scored["stats/Ledger/latest"] > 3
    assert (scored["value"], scored["interval"]) == (2 * scored["stats/Ledger/latest"], None)
    said = command("etude", "eval", *flags, "--metric=stats/Ledger/meen", status=2).stderr
    assert "stats/Ledger/mean" in said


def test_an_evaluation_outlives_a_crash():
    etude.learn(on_unity(), run_id="r")
    build("Ledger", fault="crash", at=6, seeds=[50])
    done = command("etude", "eval", "r", "--seed=50", "--episodes=7", "--json")
    assert json.loads(done.stdout)["episodes"] == 7 and "Restarting it" in done.stderr


def test_a_script_beats_chance_from_each_seat():
    Path("rule.py").write_text("def kick(ball):\n    return [ball.argmax(), 0, 0]")
    write(on_unity("SoccerTwos", ["SoccerTwos"]))
    flags = ["--policy=rule.py:kick", "--opponent=random", "--episodes=10", "--episodes-out=episodes.csv"]
    scored = json.loads(command("etude", "eval", "c.yaml", *flags, "--json").stdout)
    assert scored["win_rate"] == scored["group_reward_mean"] == 1
    assert {int(row["agent"]) // 2 % 2 for row in table("episodes.csv")} == {0, 1}


def test_eval_refuses_a_video_and_a_game_that_has_changed():
    etude.learn(on_unity(), run_id="r")
    assert "Unity gives Etude no frames" in command("etude", "eval", "r", "--video=v.gif", status=2).stderr
    build("Ledger", continuous=2)
    said = command("etude", "eval", "r", "--render", status=2).stderr
    assert "but its policy has" in said and "render_mode" not in said


UNTRAINED = {"max_steps": 32, "hyperparameters": {"buffer_init_steps": 9999}}  # for SAC: nothing is compiled


def test_an_agent_that_falls_silent_is_not_waited_for_for_ever(monkeypatch):
    monkeypatch.setattr("etude.inference.unity_games.PATIENCE", 50)
    config = on_unity(
        trainer="sac", behavior=UNTRAINED, top={"evaluation": {"episodes": 9}}, leavers=[[1, 0, False]]
    )
    assert rows(etude.learn(config, run_id="r").path)[-1]["evaluation/episodes_this_iter"] == 9


def test_a_runs_evaluation_outlives_a_player_that_crashes_as_it_starts():
    top = {"evaluation": {"episodes": 2, "seed": 50}}
    run = etude.learn(
        on_unity(trainer="sac", behavior=UNTRAINED, top=top, fault="crash", seeds=[50]), run_id="r"
    )
    assert rows(run.path)[-1]["evaluation/episodes_this_iter"] == 2 and len(journals()) == 3


def test_a_runs_evaluation_has_the_games_statistics_and_can_be_judged_by_one():
    top = {"evaluation": {"episodes": 2, "metric": "stats/Ledger/mean"}}
    run = etude.learn(on_unity(trainer="sac", behavior=UNTRAINED, top=top), run_id="r")
    assert rows(run.path)[-1]["evaluation/stats/Ledger/mean"] == 2
    scored = json.loads(command("etude", "eval", "r", "--checkpoint=best", "--json").stdout)
    assert (scored["metric"], scored["value"]) == ("stats/Ledger/mean", 2)


def test_with_no_seat_for_the_opponent_no_game_counts_as_won(caplog):
    own, top = UNTRAINED | {"self_play": {"window": 2}}, {"evaluation": {"episodes": 2}}
    last = rows(etude.learn(on_unity(trainer="sac", behavior=own, top=top), run_id="r").path)[-1]
    assert last["evaluation/win_rate"] is None and last["evaluation/episodes_this_iter"] == 2
    assert "random had no seat" in caplog.text


def test_one_play_in_the_editor_scores_every_behavior():
    config = on_unity(
        names=["Clerk", "Late"], trainer="sac", behavior=UNTRAINED, arrivals=[[1, "Late", 0, 0]]
    )
    etude.learn(config, run_id="r")
    port = free_port()
    with listening("--inference", "--backend=unity", f"--base-port={port}", "--json") as process:
        press_play(config["env_settings"]["env"], port, process)
        scored = process.communicate()[0].splitlines()
    assert [json.loads(line)["behavior"] for line in scored] == ["Clerk", "Late"], Path("talk").read_text()
    assert journals()[-1][-1]["event"] == "closed"


def test_the_editors_port_is_not_the_one_that_ml_agents_saves_for_builds():
    ports = [
        for_training(load({"env_settings": {"backend": "unity", "base_port": port}}), None)[0].port
        for port in (None, 5005, 6000)
    ]
    assert ports == [5004, 5004, 6000]


def test_a_script_keeps_its_instances_while_the_scene_grows():
    Path("counted.py").write_text(
        "class Rule:\n"
        "    def __init__(self):\n"
        "        with open('made', 'a') as file:\n"
        "            file.write('.')\n"
        "    def act(self, seen, action_mask):\n"
        "        return {'continuous': [0.25], 'discrete': [action_mask[:3].argmax(), 1]}"
    )
    made = []
    for arrivals in ([], [[3, "Late", 0, 0]]):
        invoke("eval", write(on_unity(arrivals=arrivals)), "--policy=counted.py:Rule", "--episodes=8")
        made.append(len(Path("made").read_text()))
        Path("made").unlink()
    assert made[0] == made[1] > 0
