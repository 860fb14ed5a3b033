"""Etude's `learn` against its peers on the same work, in turn. Linux only; run it on an idle machine.

python -m benchmarks.speed [--rounds 3] [--seconds 4] [NAME ...]
"""

import argparse
import statistics
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

from benchmarks.speed.contests import Contests, Figure
from benchmarks.speed.workloads import WORKLOADS
from benchmarks.training import OUT

PEERS = ["stable-baselines3==2.9.2", "sbx-rl==0.28.0", "rltools[mkl]==2.2.1", "torch==2.13.0"]
PEERS += ["rejax==0.1.3", "gymnax==0.0.9", "six"]  # rejax fails on a later gymnax
PEERS += ["ml_dtypes!=0.7.0"]  # as for Etude: that release would add a second to SBX's start


def peers_python(folder: Path) -> Path:
    python, ready = folder / "bin" / "python", folder / "ready"
    if not ready.exists():
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        ready.touch()
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these comparisons")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--seconds", type=float, default=4, help="to time each trainer for, after its warm-up"
    )
    parser.add_argument(
        "--peers", type=Path, default=OUT / "peers", help="the peers' environment, made if missing"
    )
    arguments = parser.parse_args()
    contests = Contests(peers_python(arguments.peers), arguments.seconds)
    known = {name: partial(contests.workload, name) for name in WORKLOADS}
    others = "whole", "solved", "many", "sampling", "reporting", "workers", "side_by_side"
    known |= {name: getattr(contests, name) for name in others}
    if unknown := set(arguments.names) - set(known):
        parser.error(f"choose from {', '.join(known)}, not {', '.join(unknown)}")

    figures: dict[tuple[str, str, str], list[Figure]] = {}
    for number in range(1, arguments.rounds + 1):
        for name in arguments.names or known:
            for figure in known[name]():
                figures.setdefault((figure.what, figure.unit, figure.against), []).append(figure)
                print(f"Round {number}: {figure}, ratio {figure.ratio:.2f}", file=sys.stderr)

    print("| Measure | Etude | Against | Theirs | Ratio | Range |\n" + "|---" * 6 + "|")
    for (what, unit, against), rounds in figures.items():
        digits = 1 if unit == "s" else 0
        own, other = (
            f"{statistics.median(getattr(it, side) for it in rounds):,.{digits}f} {unit}"
            for side in ("etude", "other")
        )
        ratios = [figure.ratio for figure in rounds]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"| {what} | {own} | {against} | {other} | **{statistics.median(ratios):.2f}** | {spread} |")
    print("\n| Microseconds a step | Sampling | Learning | The rest |\n" + "|---" * 4 + "|")
    for name, phases in contests.phases.items():
        medians = (f"{statistics.median(phase):,.1f}" for phase in zip(*phases, strict=True))
        print(f"| `{name}` | {' | '.join(medians)} |")
    print(
        "\nThe peers' threads:",
        ", ".join(f"{peer} on {name}: {n}" for (name, peer), n in contests.threads.items()),
    )


if __name__ == "__main__":
    main()
