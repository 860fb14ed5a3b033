"""Several behaviors in one game: who has which, and that each has its own steps, rows and files."""

import shutil
from pathlib import Path

import onnxruntime
import pytest

import etude
from etude.errors import SettingsError
from etude.inference.finding import find_policy
from tests.support.running import clockless, command, rows, status, support, weights, write
from tests.support.several import of, several
from tests.support.trainers import CLASSES, spy

RUN = Path("results/ppo")
CHASE = {"lives": {"hound_0": [0, 4], "hound_1": [0, 4], "fox": [0, 4]}, "sizes": {"fox": 3}}
CHASE["pay"] = {"hound_0": 1, "hound_1": 2, "fox": -1}


def chase(behaviors=None, env_settings=None, **top):
    own = {"env_kwargs": CHASE, **(env_settings or {})}
    return several("Scripted", {"hound": "ppo", "fox": "ppo"} if behaviors is None else behaviors, own, **top)


@pytest.mark.parametrize("trainers", [("poca", "dqn"), ("sac", "ppo")])
def test_each_behavior_has_its_own_trainer_steps_rows_and_files(trainers):
    run = etude.learn(chase(dict(zip(("hound", "fox"), trainers, strict=True))))
    hounds, foxes = of(rows(RUN), "hound"), of(rows(RUN), "fox")
    assert {row["episode_reward_mean"] for row in hounds} == {6} and {
        row["episode_reward_mean"] for row in foxes
    } == {-4}
    for own in (hounds, foxes):
        assert [row["timesteps_total"] for row in own] == [256, 512, 768, 1024]
        assert [row["done"] for row in own] == [False, False, False, True]
    assert rows(RUN)[-2:] == foxes[-2:]  # the hounds, being two, were done sooner, and went on acting
    assert (run.status, status(RUN)["timesteps_total"]) == ("finished", 2048)
    for name, size in (("hound", 2), ("fox", 3)):
        assert onnxruntime.InferenceSession(RUN / f"{name}.onnx").get_inputs()[0].shape[1:] == [size]
        assert list((RUN / name).glob("events.out.*"))
        assert etude.load_policy(RUN, behavior=name).act([0] * size) in range(3)
    assert etude.load_policy(RUN, "best", behavior="fox").act([0] * 3) in range(3)
    with pytest.raises(SettingsError, match=r"several behaviors: hound, fox\. Choose one"):
        etude.load_policy(RUN)
    with pytest.raises(SettingsError, match=r"no behavior 'fix' .* Did you mean 'fox'"):
        etude.load_policy(RUN, behavior="fix")


def test_equal_networks_start_apart():
    config = several("Nim", {name: {"hyperparameters": {"learning_rate": 0}} for name in ("left", "right")})
    etude.learn(config)
    left, right = (
        it.weights["actor/layer0/weight"] for it in find_policy(RUN, "results")[1].behaviors.values()
    )
    assert left.shape == right.shape and (left != right).all()


class Noting:
    def __init__(self):
        self.episodes = set()

    def on_episode_end(self, episode):
        self.episodes.add((episode.behavior, episode.agent, episode.reward))


@pytest.mark.parametrize(
    ("behaviors", "agents", "top", "expected"),
    [
        (
            ["A", "B"],
            {"hound_1": "B", "hound*": "A", "*": "C"},
            {"default_settings": {"max_steps": 64}},
            "ABC",
        ),
        (["hound", "hound_1", "fox", "cat"], {}, {}, ["hound", "hound_1", "fox"]),
        (["A", "fox"], {"h*_*": "A"}, {}, ["A", "A", "fox"]),
        ([], {}, {"default_settings": {"max_steps": 64}}, ["hound", "hound", "fox"]),
    ],
)
def test_agents_get_their_behaviors(behaviors, agents, top, expected):
    if "default_settings" in top:
        top = {"default_settings": several("Nim", {"A": {"max_steps": 64}})["behaviors"]["A"]}
    config = chase({name: {"max_steps": 64} for name in behaviors}, {"agents": agents}, **top)
    etude.learn(config, callbacks=[noting := Noting()])
    assert noting.episodes == set(zip(expected, CHASE["lives"], [4, 8, -4], strict=True))
    assert status(RUN)["behaviors"].keys() == set(expected)
    etude.learn(resume=True, overrides={f"behaviors.{expected[0]}.max_steps": 400})  # the order is kept
    assert of(rows(RUN), expected[0])[-1]["episode_reward_min"] == 4


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            chase({"fox": "ppo", "cat": "ppo"}),
            "no behavior: 'hound_0', 'hound_1'. The behaviors are 'fox', 'cat'",
        ),
        (chase({"all": "ppo"}), r"need the same spaces. 'hound_0' has .*\(2,\).* 'fox' has .*\(3,\)"),
        (
            chase(None, {"agents": {"*": "hond"}}),
            "no behavior 'hond' among 'hound', 'fox'. Did you mean 'hound'",
        ),
        (
            chase(None, {"agents": {"wolf*": "fox", "*": "hound"}}),
            "'fox' has no agent. The game's are 'hound_0'",
        ),
        (chase({"hound": {"self_play": {}}, "fox": "ppo"}), "two teams, but .* on one: 'hound_0', 'hound_1'"),
        (chase(None, {"teams": [["hound_*"]]}), "on no team: 'fox'"),
        (chase(None, {"teams": [["hound_*"], ["fox", "cat"]]}), "'cat' names no agent"),
        (chase({"hound": {"policy": "random"}, "fox": {"policy": "random"}}), "none to train"),
        (chase({"hound": {"policy": "random", "self_play": {}}, "fox": "ppo"}), "Remove that, or self_play"),
        (chase(stop={"fox/self_play/elo": 1}), "no result will have the key 'self_play/elo'"),
        (chase({"hound": "ppo", "fox": {"policy": "random"}}, stop={"fox/done": 1}), "'fox' has a `policy`"),
        (
            chase(
                {"hound": {"trainer_type": "poca", "hyperparameters": {"shared_critic": True}}, "fox": "ppo"}
            ),
            "shared_critic",
        ),
        (several("gymnasium:CartPole-v1", {"A": {"self_play": {}}}), "self_play needs a PettingZoo game"),
        (
            several("gymnasium:CartPole-v1", {"A": "ppo"}, {"agents": {"*": "A"}}),
            "agents needs a PettingZoo game",
        ),
        (several("gymnasium:CartPole-v1", {"A": "ppo", "B": "ppo"}), "Choose one with --behavior"),
        (
            several("gymnasium:CartPole-v1", {"A": "ppo"}, report=["group_reward"]),
            "a measure of a game's teams",
        ),
        (
            several("gymnasium:CartPole-v1", {"A": "ppo"}, evaluation={"opponent": "random"}),
            "opponent needs a PettingZoo game",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(config, message):
    with pytest.raises(SettingsError, match=message):
        etude.learn(config)
    assert not RUN.exists()


def test_a_refusal_is_exit_2():
    assert (
        "'hound_0', 'hound_1'"
        in command("learn", write(chase({"fox": "ppo", "cat": "ppo"})), status=2).stderr
    )


@pytest.mark.parametrize(
    ("rule", "last"), [({"fox/timesteps_total": 256}, (512, 256)), ({"timesteps_total": 256}, (256, 128))]
)
def test_a_stop_rule_ends_the_run_and_every_behavior_has_its_last_row(rule, last):
    etude.learn(chase(stop=rule))
    ends = [of(rows(RUN), name)[-1] for name in ("hound", "fox")]
    assert tuple(row["timesteps_total"] for row in ends) == last and ends[1]["done"]
    assert status(RUN)["reason"] == f"stop rule {next(iter(rule))} >= 256"


@pytest.mark.parametrize(
    ("criteria", "passes"),
    [
        ({"behavior": "hound", "threshold": 5, "min_lesson_length": 2}, True),
        ({"behavior": "fox", "threshold": -3}, False),
        ({"behavior": "fox", "measure": "progress", "threshold": 0.3}, False),
        ({"behavior": "hound", "measure": "progress", "threshold": 0.3}, True),
    ],
)
def test_a_lesson_counts_its_own_behaviors_episodes_and_steps(criteria, passes):
    lessons = [{"name": "a", "value": 0, "completion_criteria": criteria}, {"name": "b", "value": 1}]
    etude.learn(
        chase(environment_parameters={"level": {"curriculum": lessons}}, stop={"hound/timesteps_total": 512})
    )
    assert rows(RUN)[-1]["lesson/level"] == passes


def test_a_finished_behaviors_episodes_still_count_for_a_lesson():
    criteria = {"behavior": "hound", "min_lesson_length": 100}
    lessons = [{"name": "a", "value": 0, "completion_criteria": criteria}, {"name": "b", "value": 1}]
    etude.learn(
        chase(
            {"hound": {"max_steps": 128}, "fox": "ppo"},
            environment_parameters={"level": {"curriculum": lessons}},
        )
    )
    assert of(rows(RUN), "hound")[-1]["episodes_total"] == 32 and rows(RUN)[-1]["lesson/level"] == 1


def against(policy, **top):
    return several("Nim", {"left": "ppo", "right": {"policy": policy}}, {"env_kwargs": {"sticks": 8}}, **top)


def test_a_behavior_with_a_policy_plays_and_is_not_trained():
    """From eight sticks the second player can always win."""
    etude.learn(against(support("teams.py:perfect"), evaluation={"episodes": 2}))
    assert {(row["behavior"], row["episode_reward_max"]) for row in rows(RUN)} == {("left", -1)}
    assert rows(RUN)[-1]["evaluation/episode_reward_mean"] == -1 and status(RUN)["timesteps_total"] < 1100
    assert [path.name for path in RUN.glob("*.onnx")] == ["left.onnx"] and etude.load_policy(RUN).masked
    etude.learn(against("random"), force=True)
    assert rows(RUN)[0]["episode_reward_max"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["random", support("teams.py:gambler"), "results/old"])
def test_a_run_with_a_fixed_player_resumes_exactly_and_needs_no_other_run(policy):
    etude.learn(
        several("Nim", {"A": {"trainer_type": "dqn", "network_settings": {"hidden_units": 8}}}), run_id="old"
    )
    whole = etude.learn(against(policy), run_id="whole").path
    etude.learn(against(policy, stop={"timesteps_total": 512}))
    shutil.rmtree("results/old")
    etude.learn(resume=True, overrides={"stop": None, "env_settings.num_workers": 1})
    assert weights(RUN) == weights(whole) and status(RUN)["exact_resume"]
    assert [row | {"done": 0} for row in clockless(RUN)] == [row | {"done": 0} for row in clockless(whole)]


def test_a_class_as_the_policy_makes_a_resume_inexact_and_says_so(caplog):
    etude.learn(against(support("teams.py:Habit"), stop={"timesteps_total": 256}))
    etude.learn(resume=True, overrides={"stop": None})
    assert "the `policy` of right is a class" in caplog.text and not status(RUN)["exact_resume"]


def test_a_fixed_run_must_fit_and_cannot_change():
    etude.learn(chase(), run_id="old")
    with pytest.raises(SettingsError, match=r"several behaviors \(hound, fox\), and none named 'right'"):
        etude.learn(against("old"))
    etude.learn(against("random"), run_id="nim")
    with pytest.raises(
        SettingsError, match="nim was trained with other observations or actions than 'fox' has"
    ):
        etude.learn(chase({"hound": "ppo", "fox": {"policy": "nim"}}))
    with pytest.raises(SettingsError, match=r"right\.policy was random and is now old"):
        etude.learn(against("old"), run_id="nim", resume=True, overrides={"max_steps": 2000})


def test_each_behavior_starts_from_its_namesake():
    etude.learn(chase(), run_id="old")
    etude.learn(chase(), initialize_from="old", overrides={"hyperparameters.learning_rate": 0})
    old, new = (find_policy(run, "results")[1].behaviors for run in ("old", "ppo"))
    for name in ("hound", "fox"):
        assert (old[name].weights["actor/logits/weight"] == new[name].weights["actor/logits/weight"]).all()


def test_a_behavior_that_waits_at_first_gets_its_mask_from_info():
    etude.learn(several("Nim", {"left": "ppo", "right": "dqn"}, {"env_kwargs": {"mask_in_info": True}}))
    assert all(etude.load_policy(RUN, behavior=name).masked for name in ("left", "right"))


def test_an_id_of_the_registry_names_a_game():
    config = several("a:b", {"player": {"max_steps": 128}}, {"env": "classic/tictactoe_v3"})
    with pytest.raises(SettingsError, match="Add --backend pettingzoo"):
        etude.learn(config)
    config["env_settings"]["backend"] = "pettingzoo"
    with pytest.raises(
        SettingsError, match=r"no game 'classic/tictactoo_v3'. Did you mean 'classic/tictactoe"
    ):
        etude.learn(config, overrides={"env_settings.env": "classic/tictactoo_v3"})
    etude.learn(config)
    assert 2 < rows(RUN)[-1]["episode_len_mean"] < 5 and etude.load_policy(RUN).masked


class InterruptingTheLastRow:
    def on_train_result(self, result):
        if result["behavior"] == "fox":
            raise KeyboardInterrupt


def test_a_run_that_is_interrupted_between_its_last_rows_writes_the_rest_when_it_resumes():
    config = chase(stop={"timesteps_total": 256})
    with pytest.raises(KeyboardInterrupt):
        etude.learn(config, callbacks=[InterruptingTheLastRow()])
    assert status(RUN)["status"] == "interrupted" and len(rows(RUN)) == 1
    etude.learn(resume=True)
    assert clockless(RUN) == clockless(etude.learn(config, run_id="whole").path) and len(rows(RUN)) == 2


def test_a_behavior_whose_agents_never_come_gets_a_warning(caplog):
    game = {"env_kwargs": {"lives": {"a": [0, 2], "b": [0, 2], "never": [9, 9]}}}
    etude.learn(
        several(
            "Scripted",
            {"a": {"max_steps": 128}, "b": "ppo", "never": "ppo"},
            game,
            stop={"b/timesteps_total": 256},
        )
    )
    assert "No agent of 'never' has taken a step yet" in caplog.text and "of 'b'" not in caplog.text


@pytest.mark.parametrize(("other", "own"), [("dqn", {}), ("ppo", {"self_play": {"swap_steps": 10}})])
def test_the_last_buffer_is_learned_from_whoever_ends_the_iterations(other, own):
    """Two buffers of 128 steps reach 250. Each gives two passes of four batches."""
    etude.learn(several("Nim", {"left": {"max_steps": 250, **own}, "right": {"trainer_type": other, **own}}))
    left = of(rows(RUN), "left")
    assert left[-1]["learner/updates"] == 16 and [row["done"] for row in left].count(True) == 1


def test_a_behavior_that_was_fixed_starts_with_new_weights(caplog):
    etude.learn(against("random"), run_id="old")
    etude.learn(
        several("Nim", {"left": "ppo", "right": "ppo"}),
        initialize_from="old",
        overrides={"hyperparameters.learning_rate": 0},
    )
    old, new = (find_policy(run, "results")[1].behaviors for run in ("old", "ppo"))
    same = [
        (old["left"].weights["actor/layer0/weight"] == it.weights["actor/layer0/weight"]).all()
        for it in new.values()
    ]
    assert same == [True, False] and "'right' was not trained" in caplog.text


def test_a_fixed_run_may_go_but_another_of_its_name_cannot_take_its_place():
    shutil.copytree(
        etude.learn(several("Nim", {"A": {"max_steps": 1}}), run_id="a/bot").path, "results/b/bot"
    )
    etude.learn(against("results/a/bot", stop={"timesteps_total": 256}))
    shutil.rmtree("results/a")
    with pytest.raises(SettingsError, match=r"right\.policy was .*a/bot and is now .*b/bot"):
        etude.learn(against("results/b/bot"), resume=True)
    assert etude.learn(against("results/a/bot"), resume=True).results[-1]["timesteps_total"] >= 1024


def test_a_finished_behavior_can_be_given_more_steps_and_goes_on_in_new_episodes(monkeypatch):
    game = {"env_kwargs": {"lives": {"a": [0, 1000], "b": [0, 1000]}}}
    etude.learn(several("Scripted", {"a": {"trainer_type": "dqn", "max_steps": 64}, "b": "ppo"}, game))
    calls = spy(monkeypatch, CLASSES["dqn"], "learn")
    etude.learn(resume=True, overrides={"behaviors.a.max_steps": 128, "behaviors.b.max_steps": 256})
    assert not calls[0][0][2].episode_steps[0].any() and of(rows(RUN), "a")[-1]["timesteps_total"] == 128
