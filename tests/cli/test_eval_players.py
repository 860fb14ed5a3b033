"""`etude eval --policy`, `--stochastic` and `--render`."""

from pathlib import Path
from unittest.mock import Mock

import pytest

import etude
from tests.support.players import lines, market, policies, read_jsonl
from tests.support.running import support, tiny, write
from tests.support.scoring import ACTIONS, OBSERVATIONS, as_run, invoke, untrained


def rewards(*arguments):
    return [line["episode_reward_mean"] for line in lines(*arguments)]


def test_a_script_plays_instead_of_a_run_or_on_a_config():
    as_run(untrained(market()))
    for task in ("a", write(market())):
        # The charges of three days with seeds 1, 2 and 3 are 6 on average.
        assert rewards(task, *policies("idle", "one", "by_day")) == [-6, -9, -9]
    (line,) = lines("a", *policies("idle"))
    assert (line["run"], line["checkpoint"], line["timesteps_total"]) == (
        "tests.support.players:idle",
        None,
        None,
    )


def test_a_run_or_its_checkpoint_plays_on_a_config_with_another_behaviors_name():
    path = as_run(untrained(market()))
    config = market() | {"behaviors": {"Other": {}}}
    found = rewards(write(config), "--policy", "a", "--policy", path / "checkpoints" / "100")
    assert found == rewards("a") * 2


def test_a_config_without_a_seed_has_the_same_episodes_each_time():
    config = write({"env_settings": {"env": "CartPole-v1"}})
    assert lines(config, "--policy", "random") == lines(config, "--policy", "random")


def test_the_sign_of_life_counts_the_episodes_of_all_players(monkeypatch):
    heartbeat, said = Mock(), []
    monkeypatch.setattr("etude_cli.heartbeat.Heartbeat", heartbeat)
    monkeypatch.setattr("tests.support.players.idle", lambda _: said.append(heartbeat.call_args[0][0]()) or 0)
    lines(write(market()), *policies("one", "idle"), "--episodes=2")
    assert list(dict.fromkeys(said)) == ["2 of 4 episodes played", "3 of 4 episodes played"]


def test_a_second_opponent_is_refused():
    refused = invoke("eval", "a", "--opponent=random", "--opponent=b", status=2)
    assert "--opponent takes one player" in refused.stderr


def test_a_file_beside_the_user_is_a_player():
    Path("my rule.py").write_text("def rule(observation):\n    return 2\n")
    assert rewards(write(market()), "--policy", "my rule.py:rule") == [-12]


def test_a_class_has_one_instance_and_is_reset_for_each_episode():
    invoke("eval", write(market()), *policies("Later"), "--episodes-out", "e.jsonl")
    assert [row["reward"] for row in read_jsonl("e.jsonl")] == [-3 - 3, -6, -9 - 6]


def test_each_agent_of_a_game_has_an_instance_of_its_own():
    invoke("eval", write(market("Crew")), *policies("Counting"), "--trace", "t.jsonl")
    steps = read_jsonl("t.jsonl")
    assert len(steps) == 2 * (2 + 2 + 4)
    assert [row["action/0"] for row in steps] == [row["step"] for row in steps]


def test_a_script_gets_and_gives_the_environments_own_values_exactly():
    assert rewards(write(market("Mirror")), *policies("echo")) == [1]


@pytest.mark.parametrize(("observe", "act"), list(zip(OBSERVATIONS, [*ACTIONS, *ACTIONS], strict=False)))
def test_a_loaded_policy_acts_as_a_script_just_as_it_does_itself(observe, act):
    own = {"env_kwargs": {"observe": observe, "act": act}, "max_episode_steps": 3}
    network = {"network_settings": {"vis_encode_type": "fully_connected"}}
    as_run(untrained(tiny(env=support("scoring.py:Shaped"), behavior=network, env_settings=own)))
    Path("copy.py").write_text("import etude\nact = etude.load_policy('results/a').act\n")
    players = "--policy=a", "--policy=copy.py:act", "--policy=random"
    invoke("eval", "a", *players, "--episodes", 1, "--trace", "t.jsonl")
    steps = [{key: it for key, it in row.items() if key != "run"} for row in read_jsonl("t.jsonl")]
    assert steps[3:6] == [pytest.approx(row, rel=1e-6) for row in steps[:3]]
    assert steps[6:] != steps[:3]


def test_a_script_gets_the_mask_if_it_takes_one():
    assert rewards(write(market("Gates")), *policies("first_allowed", "by_day", "random")) == [-9] * 3
    assert rewards(write(market()), *policies("first_allowed")) == [-6]
    assert (
        "the action mask forbids it"
        in invoke("eval", write(market("Gates")), *policies("idle"), status=1).stderr
    )


def test_a_script_takes_turns_and_sees_a_mask_that_is_a_key():
    # Of seven moves, all but the last are paid: three for each of two seats.
    assert rewards(write(tiny(env=support("games.py:Cues"))), *policies("reads_the_cue")) == [3]


@pytest.mark.parametrize(
    ("env", "body", "words"),
    [
        ("Market", "return 3", "3 is not a whole number from 0 to 2"),
        ("Market", "return 0.5", "0.5 is not a whole number"),
        ("Market", "pass", "gave the action None"),
        ("Market", "return [0, 1]", "it has the shape (2,), not ()"),
        ("Market", "return 1 / 0", 'rule.py", line 2, in rule'),
        ("Market", "raise SystemExit(0)", "SystemExit: 0"),
        ("Mirror", "return {'fine': [0, 0]}", "it has no 'order'"),
        ("Mirror", "return {'fine': [0, float('nan')]}", "its part ['fine'] must hold finite numbers"),
    ],
)
def test_a_scripts_fault_names_it_and_the_episode(env, body, words):
    Path("rule.py").write_text(f"def rule(observation):\n    {body}\n")
    said = invoke("eval", write(market(env)), "--policy", "rule.py:rule", status=1).stderr
    assert words in said and "with seed 1" in said and "rule.py:rule" in said


def test_a_continuous_action_is_clipped_with_one_warning():
    Path("rule.py").write_text("def rule(observation):\n    return [-5]\n")
    config = write(tiny(env="Pendulum-v1", env_settings={"max_episode_steps": 2}))
    said = invoke("eval", config, "--policy", "rule.py:rule", "--trace", "t.jsonl").stderr
    assert {row["action/0"] for row in read_jsonl("t.jsonl")} == {-2}
    assert said.count("is clipped") == 1


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["c.yaml"], 2, "such as --policy random"),
        (["d.yaml", "--policy=random"], 2, "d.yaml"),
        (["c.yaml", "--policy=rule.py"], 2, "as in rule.py:Name"),
        (["c.yaml", "--policy=rule.py:f"], 2, "There is no file"),
        (["c.yaml", *policies("idel")], 2, "Did you mean 'idle'"),
        (["c.yaml", *policies("Market")], 2, "is not a player"),
        (["c.yaml", "--policy=randm"], 3, "There is no run 'randm'"),
        (["c.yaml", "--policy=random", "--render", "--video=a.gif"], 2, "cannot go with --render"),
    ],
)
def test_a_player_that_cannot_be_had_is_refused(arguments, status, words):
    write(market())
    result = invoke("eval", *arguments, status=status)
    assert words in result.stderr and not result.stdout


@pytest.mark.parametrize("options", [policies("random"), policies("coin"), ["--stochastic"]])
def test_what_a_player_draws_follows_from_the_episodes_seed(options):
    saved = untrained(market(behavior={"network_settings": {"deterministic": True}}))
    saved.weights["actor/logits/weight"][:] = 0
    as_run(saved)

    def actions(first, count):
        invoke("eval", "a", *options, "--seed", first, "--episodes", count, "--trace", "t.jsonl")
        return [row["action/0"] for row in read_jsonl("t.jsonl")]

    many = actions(1, 10)
    assert set(many) == {0, 1, 2}
    assert actions(9, 2) == many[-6:] != many[:6]
    assert rewards("a", *options, "--episodes", 10) == [pytest.approx(-3 * 5.5 - sum(many) / 10)]


def test_stochastic_says_that_dqn_has_no_chance_in_it():
    as_run(untrained(tiny("dqn")))
    assert "no effect on a DQN" in invoke("eval", "a", "--stochastic", "--episodes", 1).stderr


def test_render_makes_the_environment_for_a_human():
    as_run(untrained(market()))
    assert invoke("eval", "a", "--render").output.count("drawn for a human") == 9
    assert "drawn" not in invoke("eval", "a").output
    said = invoke("eval", write(market("Mirror")), "--policy=random", "--render", status=2).stderr
    assert 'takes render_mode="human"' in said


def test_a_critics_parameters_are_no_part_of_a_trace_and_need_not_be_in_the_task():
    price = {"price": {"sampler_type": "uniform", "sampler_parameters": {"min_value": 1, "max_value": 2}}}
    behavior = {"max_steps": 128, "network_settings": {"critic_parameters": True}}
    etude.learn(market(behavior=behavior, environment_parameters=price), run_id="a")
    invoke("eval", write(market()), "--policy=a", "--trace=t.jsonl")
    assert [key for key in read_jsonl("t.jsonl")[0] if key.startswith("observation")] == ["observation/0"]
