from pathlib import Path

from etude.runs.status import BehaviorStatus, LessonRecord, Status
from tests.analysis.made_runs import REWARD, invoke, json_lines, make_nan_trials, make_run, settings


def test_one_line_holds_the_run():
    folder = make_run(Path("results/a").resolve(), [1, 30, 20], {"info/cost": [7, 9, 8]})
    folder.timers.write_text('{"total": 10}')
    for steps in (2000, 3500):
        folder.checkpoint(steps).mkdir(parents=True)
    kept, lessons = {"Pole": BehaviorStatus([2000, 3500], 2000)}, {"length": LessonRecord(1, "short")}
    Status("interrupted", "SIGTERM", "a", 3500, resumed=True, behaviors=kept, lessons=lessons).write(folder)

    assert json_lines(invoke("show", "a", "--json")) == [
        {
            "id": "a",
            "path": str(folder.path),
            "status": "interrupted",
            "reason": "SIGTERM",
            "resumed": True,
            "exact_resume": True,
            "steps": 3500,
            "metric": REWARD,
            "mode": "max",
            "value": 20,
            "peak": 30,
            "result": {"timesteps_total": 3000, REWARD: 20, "info/cost": 8},
            "lessons": {"length": {"lesson_num": 1, "name": "short"}},
            "checkpoints": [str(folder.checkpoint(2000)), str(folder.checkpoint(3500))],
            "best_checkpoint": str(folder.checkpoint(2000)),
            "timers": {"total": 10},
            "settings": settings(),
        }
    ]


def test_it_follows_the_runs_own_metric_and_mode_or_the_flag():
    costs = {"evaluation/info/cost": [7, 9, 8]}
    make_run(Path("results/a"), [1, 30, 20], costs, evaluation={"metric": "info/cost", "mode": "min"})
    [own] = json_lines(invoke("show", "a", "--json"))
    assert [own[key] for key in ("metric", "mode", "value", "peak")] == [*costs, "min", 8, 7]
    [asked] = json_lines(invoke("show", "a", "--json", "--metric", REWARD))
    assert (asked["mode"], asked["peak"]) == ("max", 30)
    misspelt = invoke("show", "a", "--json", "--metric", "episode_rewrd_mean")
    assert (misspelt.exit_code, misspelt.stdout) == (1, "") and REWARD in misspelt.stderr


def test_what_a_run_lacks_is_null():
    make_run(Path("results/new"))
    make_nan_trials(Path("results"))
    for name in ("new", "f_variant=1"):
        [found] = json_lines(invoke("show", name, "--json"))
        assert [found[key] for key in ("value", "peak", "best_checkpoint", "timers")] == [None] * 4
