"""The commands that show and compare runs, on runs with several behaviors."""

import csv
import io
import json
import shutil
from pathlib import Path

import onnxruntime
import pytest
from rich.console import Console

import etude
from etude.errors import SettingsError
from etude.inference.finding import find_policy
from etude.runs.folder import RunFolder
from etude.runs.results import ResultWriter
from etude.runs.status import BehaviorStatus, Status
from etude.settings import load
from etude.training.casting import cast_behaviors
from etude.training.launch import Monitor, launch
from etude_cli.panel import LivePanel
from tests.cli.test_completion import offers
from tests.support.running import command, rows, status, write
from tests.support.scoring import invoke
from tests.support.several import of, several

REWARD = "episode_reward_mean"
CHASE = {
    "lives": {"Runner_0": [0, 4], "Chaser_0": [0, 4], "Chaser_1": [0, 4]},
    "pay": {"Runner_0": 1, "Chaser_0": -2, "Chaser_1": -2},
    "group": {"Chaser_0": 0.5, "Chaser_1": 0.5},
    "sizes": {"Chaser_0": 3, "Chaser_1": 3},
}


def chase(**top):
    """A runner earns 4 in each game. Each of two chasers earns -8, and their team 2."""
    often = {"summary_freq": 128, "checkpoint_interval": 256, "keep_checkpoints": 0}
    behaviors = {"Runner": often | {"max_steps": 512}, "Chaser": often | {"max_steps": 768}}
    return several("Scripted", behaviors, {"env_kwargs": CHASE}, **top)


def made(run_id, seed=1, **rewards):
    """A run in which the behaviors report in turn. The n-th takes 1000 n steps for each row."""
    folder = RunFolder(Path("results", run_id))
    folder.logs.mkdir(parents=True)
    behaviors = {name: {"trainer_type": "ppo", "max_steps": 9000} for name in rewards}
    write(
        {"behaviors": behaviors, "env_settings": {"env": "game.py:Game", "seed": seed}}, folder.configuration
    )
    writer = ResultWriter(folder, list(rewards))
    for turn, values in enumerate(zip(*rewards.values(), strict=True), 1):
        for n, (name, value) in enumerate(zip(rewards, values, strict=True), 1):
            writer.write({"behavior": name, "timesteps_total": 1000 * n * turn, REWARD: value})
    writer.close()
    Status("finished", run_id=run_id, behaviors=dict.fromkeys(rewards, BehaviorStatus())).write(folder)


@pytest.fixture
def two_seeds():
    made("a", 1, Runner=[1, 2], Chaser=[30, 40])
    made("b", 2, Runner=[3, 4], Chaser=[10, 20])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    class Peaks:
        """The runner is at its best in its first result, and the chaser in its last."""

        def on_train_result(self, result):
            sign = -1 if result["behavior"] == "Runner" else 1
            result["episode_reward_last100"] = sign * result["timesteps_total"]

    return etude.learn(chase(), results_dir=tmp_path_factory.mktemp("chase"), callbacks=[Peaks()]).path


@pytest.fixture
def run(trained):
    return shutil.copytree(trained, Path("results/ppo").resolve())


def lines(*arguments):
    return [json.loads(line) for line in invoke(*arguments, "--json").stdout.splitlines()]


def table(text):
    return [line.split() for line in text.splitlines()]


def bests(run):
    return {name: own["best_checkpoint"] for name, own in status(run)["behaviors"].items()}


@pytest.mark.usefixtures("two_seeds")
class TestComparing:
    def test_runs_has_a_row_for_each_behavior(self):
        made("lone", Runner=[7])
        assert [(it["id"], it.get("behavior"), it["steps"], it["value"]) for it in lines("runs")] == [
            *(("a", "Runner", 2000, 2), ("a", "Chaser", 4000, 40)),
            *(("b", "Runner", 2000, 4), ("b", "Chaser", 4000, 20)),
            ("lone", None, 1000, 7),
        ]
        assert [it["value"] for it in lines("runs", "--behavior", "Runner")] == [2, 4, 7]
        heading, first, *_ = table(invoke("runs").stdout)
        assert (heading[:3], first[:5]) == (
            ["Run", "Behavior", "Status"],
            ["a", "Runner", "finished", "2,000", "2"],
        )
        assert "Behavior" not in invoke("runs", "lone").stdout

    def test_runs_with_other_behaviors_differ_only_in_what_differs(self):
        made("lone", 1, Runner=[7])
        assert [it["settings"] for it in lines("runs", "--behavior", "Runner")] == [
            {"env_settings.seed": seed} for seed in (1, 2, 1)
        ]
        path = Path("results/b/configuration.yaml")
        path.write_text(path.read_text().replace("9000", "5"))
        assert [it["settings"] for it in lines("runs", "--behavior", "Runner", "--group")] == [
            {"max_steps": 9000},
            {"max_steps": 5, "behaviors.Chaser.max_steps": 5},
            {"max_steps": 9000, "behaviors.Chaser.max_steps": 9000},
        ]

    def test_a_behavior_is_compared_only_with_itself(self):
        made("lone", Runner=[3])
        rows = lines(
            "compare", "lone", "a", "b", *("--label", "L", "--label", "A", "--label", "B"), "--baseline", "A"
        )
        assert [
            (it["behavior"], it["label"], it["mean"], it["probability_of_improvement"]) for it in rows
        ] == [
            *(("Runner", "L", 3, 1), ("Runner", "A", 2, None), ("Runner", "B", 4, 1)),
            *(("Chaser", "A", 40, None), ("Chaser", "B", 20, 0)),
        ]

    def test_each_behavior_has_a_panel_and_may_have_its_own_metric(self):
        def headings(*arguments):
            return [line for line in invoke("plot", "a", *arguments).stdout.splitlines() if " by " in line]

        assert headings() == [f"{name}: {REWARD} by timesteps_total" for name in ("Runner", "Chaser")]
        assert headings("--metric", f"Chaser/{REWARD}", "--metric", "Runner/timesteps_total") == [
            f"Chaser: {REWARD} by timesteps_total",
            "Runner: timesteps_total by timesteps_total",
        ]

    def test_seeds_are_grouped_by_behavior(self):
        result = invoke("runs", "--group")
        assert [(it["behavior"], it["n"], it["mean"]) for it in lines("runs", "--group")] == [
            ("Chaser", 2, 30),
            ("Runner", 2, 3),
        ]
        assert "share a seed" not in result.stderr and "Behavior" in result.stdout

    def test_best_needs_one_behavior(self):
        assert "several behaviors: Runner, Chaser" in invoke("best", status=2).stderr
        assert Path(invoke("best", "--behavior", "Runner").stdout.strip()).name == "b"
        [best] = lines("best", "--metric", f"Chaser/{REWARD}")
        assert (Path(best["run"]).name, best["behavior"], best["value"]) == ("a", "Chaser", 40)
        both = invoke("best", "--behavior", "Runner", "--metric", f"Chaser/{REWARD}", status=2)
        assert "Name one" in both.stderr

    @pytest.mark.parametrize("name", ["runs", "best", "show a", "plot a", "compare a"])
    def test_a_misspelt_behavior_is_refused(self, name):
        assert "Did you mean 'Runner'" in invoke(*name.split(), "--behavior", "Runer", status=2).stderr

    def test_a_curve_is_one_behaviors(self):
        def points(*arguments):
            invoke("plot", *arguments, "-o", "c.csv")
            return [tuple(row[:3]) for row in csv.reader(Path("c.csv").read_text().splitlines())][1:]

        assert points("a") == [
            *(("a (Runner)", "1000", "1.0"), ("a (Runner)", "2000", "2.0")),
            *(("a (Chaser)", "2000", "30.0"), ("a (Chaser)", "4000", "40.0")),
        ]
        assert [row[1:] for row in points("a", "b", "--behavior", "Chaser")] == [
            ("2000", "20.0"),
            ("4000", "30.0"),
        ]
        assert {row[0] for row in points("a", "--label", "X")} == {"X (Runner)", "X (Chaser)"}

    def test_python_chooses_alike(self):
        whole, chaser = etude.Run("results/a"), etude.Run("results/a", behavior="Chaser")
        assert (whole.behaviors, whole.behavior, len(whole.results)) == (["Runner", "Chaser"], None, 4)
        assert [row[REWARD] for row in chaser.results] == [30, 40]
        assert [row["mean"] for row in etude.compare(chaser)] == [40]
        assert etude.Analysis().best(behavior="Chaser") == chaser != whole
        assert etude.Analysis().best(f"Runner/{REWARD}").id == "b"
        with pytest.raises(SettingsError, match="several behaviors"):
            etude.Analysis().best()
        with pytest.raises(SettingsError, match="no behavior 'Nobody'"):
            etude.Run("results/a", behavior="Nobody")

    def test_rows_stay_apart_without_a_status(self):
        RunFolder(Path("results/a")).status.unlink()
        assert [it["value"] for it in lines("runs", "a")] == [2, 40]

    def test_the_shell_offers_behaviors_and_opponents(self):
        assert offers("etude show a --behavior ") == ["Chaser", "Runner"]
        assert offers("etude eval a --opponent ") == ["a", "b", "random"]
        assert offers("etude init x --trainer po") == ["poca"]


def test_show_has_a_section_for_each_behavior(run):
    text = invoke("show", "ppo", "--metric", REWARD).stdout
    facts = [line for line in table(text) if line[:1] in (["Behavior"], ["Result"], ["Group"])]
    assert [line[:3] for line in facts] == [
        *(["Behavior", "Runner"], ["Result", "4", "last,"]),
        *(["Behavior", "Chaser"], ["Result", "-8", "last,"], ["Group", "reward", "2"]),
    ]
    assert [line[-1] for line in table(text) if line[:1] == ["Steps"]] == ["1,280", "512", "768"]
    assert all(f"{steps} (best of {name})" in " ".join(text.split()) for name, steps in bests(run).items())
    assert "Behavior  Runner" not in invoke("show", "ppo", "--behavior", "Chaser").stdout


def test_shows_json_never_has_one_behaviors_value_for_the_run(run):
    [whole], [chaser] = lines("show", "ppo"), lines("show", "ppo", "--behavior", "Chaser")
    assert (whole["value"], whole["result"], whole["best_checkpoint"]) == (None, None, None)
    assert whole["steps"] == status(run)["timesteps_total"]
    for name, own in whole["behaviors"].items():
        assert own["result"] == of(rows(run), name)[-1]
        assert Path(own["best_checkpoint"]).name == str(bests(run)[name])
    assert chaser.items() >= (whole["behaviors"]["Chaser"] | {"behavior": "Chaser"}).items()


def test_the_checkpoint_of_a_peak_is_found_by_the_behaviors_own_steps(run):
    [best] = lines("best", "--behavior", "Runner", "--scope", "all")
    assert find_policy(best["checkpoint"], ".")[1].behaviors["Runner"].steps == -best["value"]


def test_export_writes_a_file_for_each_behavior(run):
    def described(path):
        session = onnxruntime.InferenceSession(path)
        return json.loads(session.get_modelmeta().custom_metadata_map["behavior"]), session.get_inputs()[
            0
        ].shape[1]

    paths = invoke("export", "ppo", "--checkpoint", "best").stdout.splitlines()
    assert [Path(path).name for path in paths] == [
        f"{name}-{steps}.onnx" for name, steps in bests(run).items()
    ]
    assert list(map(described, paths)) == [("Runner", 2), ("Chaser", 3)]
    assert "--behavior" in invoke("export", "ppo", "-o", "p.onnx", status=2).stderr
    invoke("export", "ppo", "-o", "p.onnx", "--behavior", "Chaser")
    assert described("p.onnx") == ("Chaser", 3)


def test_prune_keeps_each_behaviors_best(run):
    kept, before = {*bests(run).values(), status(run)["timesteps_total"]}, RunFolder(run).checkpoint_steps()
    invoke("prune", "--force")
    assert len(set(bests(run).values())) == 2 and set(before) > kept == set(RunFolder(run).checkpoint_steps())


def test_progress_lines_and_the_summary_name_each_behavior():
    said = command("learn", write(chase(evaluation={"episodes": 1}))).stderr
    steps = [line.split(" | ") for line in said.splitlines() if " | Step " in line]
    assert [it[0].split()[-1] for it in steps] == [row["behavior"] for row in rows("results/ppo")]
    for name, _, _, reward, *rest in steps:
        assert reward.split()[1] == ("4" if "Runner" in name else "-8")
        assert ("group reward 2" in rest) == ("Chaser" in name)
    heading, runner, chaser = table(said)[-3:]
    assert heading == ["Behavior", "Steps", "Reward", "Evaluation", "Group", "reward"]
    assert (runner[0], runner[2:], chaser[0], chaser[2:]) == (
        "Runner",
        ["4", "4", "-"],
        "Chaser",
        ["-8", "-8", "2"],
    )


def panel_after(config):
    class Drawing(Monitor):
        def started(self, loop):
            self.panel = LivePanel(loop)

        def result(self, row):
            self.panel.add(row)

    launch(cast_behaviors(load(config)), monitor=(monitor := Drawing()))
    Console(file=(screen := io.StringIO()), width=100).print(monitor.panel)
    return [line.strip("│ ").split() for line in screen.getvalue().splitlines()]


def test_the_panel_has_lines_for_each_behavior():
    title, *body = panel_after(chase())
    assert "PPO for Runner, PPO for Chaser" in " ".join(title)
    assert [line[0] for line in body[:-1]] == [
        "Steps",
        "Runner",
        "Reward",
        "Chaser",
        "Reward",
        "Group",
        "Speed",
    ]
    assert (body[1][-1], body[2][1], body[3][-1], body[4][1], body[5][2]) == ("512", "4", "768", "-8", "2")


def test_self_play_is_shown_and_ranked_by_its_own_results():
    duel = {"player": {"self_play": {"save_steps": 100}, "max_steps": 512}}
    shown = {line[0]: line[1:] for line in panel_after(several("Nim", duel, evaluation={"episodes": 10}))}
    last = rows("results/ppo")[-1]
    assert shown["Elo"][0] == f"{last['self_play/elo']:,.0f}"
    assert shown["Win"][1] == f"{last['evaluation/win_rate']:.0%}"

    run = etude.learn(several("Nim", duel), run_id="rated")
    [listed] = lines("runs", "rated")
    assert (listed["metric"], listed["value"]) == ("self_play/elo", run.results[-1]["self_play/elo"])
    assert "behavior" not in listed
