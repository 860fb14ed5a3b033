"""Train the configs for several agents on seeds that tuning never saw, and score each final policy.

python -m benchmarks.agents [--jobs N] [--results-dir FOLDER] [TASK ...]
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from threadpoolctl import threadpool_limits

import etude
from benchmarks.agents.figure import draw_elo
from benchmarks.agents.tasks import TASKS, Scores, Task
from benchmarks.training import OUT, ROOT, train

_COLUMNS = "Config", "Measure", "By seed", "Mean", "Target", "Goal", "Random", "Scripted"


class Result(NamedTuple):
    task: Task
    by_seed: list[Scores]
    baselines: list[Scores]  # at random, and then scripted if the task has a script

    def mean(self, name: str) -> float:
        return fmean(scores[name] for scores in self.by_seed)

    @property
    def is_met(self) -> bool:
        return all(measure.is_met(self.mean(measure.name)) for measure in self.task.measures)


def _kept(path: Path, score: Callable[[], Scores]) -> Scores:
    if not path.exists():
        with threadpool_limits(1):
            scores = score()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(scores))
    return dict(json.loads(path.read_text()))


def _trained(task: Task, seed: int, results: Path) -> Scores:
    assignments = [f"trainer_type={task.trainer}"] if task.trainer else []
    folder = train(ROOT / "configs" / "agents" / f"{task.name}.yaml", results, task.run_id, seed, assignments)
    behaviors = etude.Run(folder).settings["behaviors"]
    team = {name: etude.load_policy(folder, behavior=name).act for name in behaviors}
    scores = _kept(folder / "score.json", lambda: task.score(team))
    print(f"{task.run_id}, seed {seed}: {scores}", file=sys.stderr)
    return scores


def _baselines(task: Task, results: Path) -> list[Scores]:
    folder = results / ".baselines" / task.run_id
    scores = [_kept(folder / "random.json", lambda: task.score({}))]
    if scripted := task.scripted:
        scores.append(_kept(folder / "scripted.json", lambda: task.score(scripted)))
    return scores


def _measure(tasks: Sequence[Task], jobs: int, results: Path) -> list[Result]:
    """In processes, because scripted players draw from the global generator."""
    with ProcessPoolExecutor(jobs) as pool:
        runs = [[pool.submit(_trained, task, seed, results) for seed in task.seeds] for task in tasks]
        baselines = [pool.submit(_baselines, task, results) for task in tasks]
        return [
            Result(task, [future.result() for future in futures], baseline.result())
            for task, futures, baseline in zip(tasks, runs, baselines, strict=True)
        ]


def _rows(result: Result) -> Iterator[list[str]]:
    task = result.task
    for measure in task.measures:
        mean, form = result.mean(measure.name), f".{measure.digits}f"
        baselines = [format(scores[measure.name], form) for scores in result.baselines]
        target = f"{'≤' if measure.is_ceiling else '≥'} {measure.target:g}"
        yield [
            task.name + (f", with {task.trainer.upper()}" if task.trainer else ""),
            measure.name,
            ", ".join(format(scores[measure.name], form) for scores in result.by_seed),
            f"**{mean:{form}}**",
            target + ("" if measure.is_met(mean) else " (missed)"),
            "" if measure.goal is None else f"{measure.goal:g}{'' if mean >= measure.goal else ' (missed)'}",
            *[*baselines, ""][:2],
        ]


def main() -> None:
    names = list(dict.fromkeys(task.name for task in TASKS))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TASK", help=f"only these, of {', '.join(names)}")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--results-dir", type=Path, default=OUT / "agents", help="where runs are kept")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(names):
        parser.error(f"There is no task {name!r}. Choose from {', '.join(names)}.")
    tasks = [task for name in dict.fromkeys(arguments.names or names) for task in TASKS if task.name == name]
    results = _measure(tasks, arguments.jobs, arguments.results_dir)

    print(f"| {' | '.join(_COLUMNS)} |\n" + "|---" * len(_COLUMNS) + "|")
    for result in results:
        for cells in _rows(result):
            print(f"| {' | '.join(cells)} |")
    for task in tasks:
        if task.name == "TicTacToe":
            draw_elo([etude.Run(arguments.results_dir / task.run_id / f"seed{seed}") for seed in task.seeds])
    sys.exit(0 if all(result.is_met for result in results) else 1)


if __name__ == "__main__":
    main()
