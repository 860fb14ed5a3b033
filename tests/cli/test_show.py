import json

import etude
from etude.runs.status import BehaviorStatus, Status
from tests.analysis.made_runs import REWARD, invoke, make_run
from tests.support.running import tiny


def timer(total, count, own=None, **children):
    return {"total": total, "count": count, "self": total if own is None else own, "children": children}


def test_show_has_the_curve_lessons_timers_and_checkpoints(tmp_path):
    lessons = {"length": {"curriculum": [{"name": name} for name in ("long", "[bold]short", "any")]}}
    folder = make_run(
        tmp_path / "a", [1, 30, 20], {"lesson/length": [0, 1, 1]}, environment_parameters=lessons
    )
    folder.timers.write_text(
        json.dumps(timer(10, 1, 1, sample=timer(6, 40, 2, act=timer(4, 900)), learn=timer(3, 40)))
    )
    for steps in (2000, 3500):
        folder.checkpoint(steps).mkdir(parents=True)
    kept = {"Pole": BehaviorStatus([2000, 3500], 2000)}
    Status("interrupted", reason="SIGTERM", timesteps_total=3500, behaviors=kept).write(folder)

    output = invoke("show", "a", "--results-dir", tmp_path).stdout
    lines = {" ".join(line.strip(" ━").split()) for line in output.splitlines()}
    assert lines >= {
        "Status interrupted: SIGTERM",
        "Steps 3,500 of 9,000",
        f"Result 20 last, 30 highest ({REWARD})",
        "◆ lesson change",
        "length 1 long 0",
        "2 [bold]short 2,000",
        "3 any not reached",
        "sample 6.00 40 60%",
        "act 4.00 900 40%",
        "(other) 1.00 10%",
        "Checkpoints 2000 (best), 3500",
    }
    assert max(map(len, output.splitlines())) <= 80


def test_a_run_with_no_result_yet_is_shown(tmp_path):
    result = invoke("show", make_run(tmp_path / "a").path)
    assert result.exit_code == 0
    assert "No run has a result yet" in result.stdout


def test_a_wrong_name_gets_the_nearest(tmp_path):
    folder = make_run(tmp_path / "first", [1])
    result = invoke("show", "frist", "--results-dir", tmp_path)
    assert (result.exit_code, result.stdout) == (3, "")
    assert "Did you mean 'first'" in result.stderr
    assert f"Did you mean '{REWARD}'" in invoke("show", folder.path, "--metric", "reward_mean").stderr


def test_show_and_plot_say_where_a_resume_changed_the_task():
    def said(max_steps, episodes):
        config = tiny(behavior={"max_steps": max_steps}, evaluation={"interval": 128, "episodes": episodes})
        etude.learn(config, run_id="a", resume=max_steps > 128)
        return " ".join(invoke("show", "a").stdout.split()), invoke("plot", "a").stderr

    said(128, 1)
    assert "changed" not in "".join(said(256, 1))
    shown, plotted = said(384, 2)
    assert "Task changed at step 256, so" in shown and "The task of a changed at step 256, so" in plotted
    assert "Task changed at step 256 and at step 384, so" in said(512, 1)[0]
