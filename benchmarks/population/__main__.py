"""A population of 8 against searches with the same total steps: `python -m benchmarks.population`."""

import argparse
import json
import statistics
import subprocess
import sys

from benchmarks.training import OUT, ROOT, UNTUNED_SEEDS

CONFIG, WORK = ROOT / "configs" / "sweep" / "Population.yaml", OUT / "population"
METHODS = {
    "population": [],
    "random": ["sweep.population=null", "sweep.trials=8"],  # a search's first ten are drawn at random
    "no-copying": ["sweep.population.quantile=0"],  # the population's own first values and seeds
}


def etude(*arguments: object) -> str:
    command = [sys.executable, "-m", "etude_cli", *map(str, arguments), "--results-dir", str(WORK)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def scores(method: str, seed: int, jobs: int) -> tuple[float, float, float]:
    """The winner's training reward, the mean of all eight, and the winner's reward in new episodes."""
    run_id, settings = f"{method}/seed{seed}", [f"env_settings.seed={seed}", "threads=1", *METHODS[method]]
    flags = [f"--set={it}" for it in settings]
    etude("sweep", CONFIG, "--run-id", run_id, "--force", "--quiet", "--jobs", jobs, *flags)
    combinations = json.loads((WORK / run_id / "sweep.json").read_text())["combinations"]
    values = {trial["name"]: trial["value"] for it in combinations for trial in it["trials"]}
    winner = max(values, key=values.__getitem__)
    unseen = json.loads(etude("eval", f"{run_id}/{winner}", "--episodes", 30, "--seed", 10_000, "--json"))
    return values[winner], statistics.fmean(values.values()), unseen["episode_reward_mean"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=UNTUNED_SEEDS)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for method in METHODS:
        columns = zip(*(scores(method, seed, options.jobs) for seed in options.seeds), strict=True)
        for name, values in zip(("winner", "all eight", "winner, new episodes"), columns, strict=True):
            each = " ".join(f"{it:.1f}" for it in values)
            print(f"{method}, {name}: {each}, mean {statistics.fmean(values):.1f}", flush=True)


if __name__ == "__main__":
    main()
