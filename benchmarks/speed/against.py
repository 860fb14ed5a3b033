"""Each workload under this checkout and under another commit, in turns. Run it on an idle machine.

python -m benchmarks.speed.against COMMIT [--rounds 5] [--seconds 3] [NAME ...]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.checkout import checked_out, variables
from benchmarks.speed.timing import Timing, timed
from benchmarks.speed.workloads import WORKLOADS, Workload, etude_config
from benchmarks.training import LEARN, ROOT


def measure(root: Path, work: Workload, seconds: float) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "config.json"
        config.write_text(json.dumps(etude_config(work)))
        command = [*LEARN, config, "--results-dir", Path(folder) / "results", "--json"]
        return timed(command, seconds, work.warm_up + 1, variables(root))


def compare(other: Path, work: Workload, rounds: int, seconds: float) -> list[str]:
    timings: dict[Path, list[Timing]] = {ROOT: [], other: []}
    for root in timings:
        measure(root, work, 0)  # fills the cache
    for number in range(rounds):
        for root in (ROOT, other) if number % 2 else (other, ROOT):
            timings[root].append(measure(root, work, seconds))
    speeds = [[it.steps_per_second for it in side] for side in timings.values()]
    ratios = [own / theirs for own, theirs in zip(*speeds, strict=True)]
    return [
        f"`{work.name}`",
        *(f"{statistics.median(side):,.0f}" for side in speeds),
        f"**{statistics.median(ratios):.2f}**",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        *(f"{statistics.median(it.megabytes for it in side):,.0f}" for side in timings.values()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(WORKLOADS)}; by default Gymnasium's")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="to time each run for, after its warm-up")
    arguments = parser.parse_intermixed_args()
    print("| Workload | Steps/s | There | Ratio | Range | Peak MB | There |\n" + "|---" * 7 + "|")
    with checked_out(arguments.commit) as other:
        for name in arguments.names or [name for name, it in WORKLOADS.items() if it.backend == "auto"]:
            cells = compare(other, WORKLOADS[name], arguments.rounds, arguments.seconds)
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
