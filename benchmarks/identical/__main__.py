"""Train tiny configs under another commit and under the working tree, and compare them bit for bit.

python -m benchmarks.identical COMMIT [NAME ...]

Each config is also begun under COMMIT and resumed under the working tree. Stored hashes would not do, since
the bits differ from one CPU to the next. It exits with 1 if any weight or row, clock keys aside, differs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from safetensors.numpy import load_file

from benchmarks.checkout import checked_out, variables
from benchmarks.identical.cases import CASES
from benchmarks.training import ROOT


def outcome(run: Path) -> dict[str, object]:
    """Read with no help from Etude, so that both sides are read alike."""
    found: dict[str, object] = {}
    for number, line in enumerate((run / "result.json").read_text().splitlines(), 1):
        for key, value in json.loads(line).items():
            if key == "timesteps_total" or not key.startswith("time"):
                found[f"row {number}: {key}"] = value
    (behavior,) = json.loads((run / "run_logs/training_status.json").read_text())["behaviors"].values()
    for which, steps in (("last", behavior["checkpoints"][-1]), ("best", behavior["best_checkpoint"])):
        for file in run.glob(f"checkpoints/{steps}/policy/*.safetensors"):
            found |= {f"{which}: {name}": array.tobytes() for name, array in load_file(file).items()}
    return found


def difference(first: Path, second: Path) -> str | None:
    before, after = outcome(first), outcome(second)
    keys = [key for key in before | after if before.get(key, ...) != after.get(key, ...)]
    return f"{len(keys)} of {len(before)} values differ, first {keys[0]}" if keys else None


def train(root: Path, results: Path, stages: list[str], names: list[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "benchmarks.identical.stages", str(results), ",".join(stages), *names]
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | variables(root))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("names", nargs="*", help=f"only these, of: {', '.join(CASES)}")
    arguments = parser.parse_args()
    names = arguments.names or list(CASES)
    with checked_out(arguments.commit) as other, tempfile.TemporaryDirectory() as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        both = [train(other, old, ["whole", "begin"], names), train(ROOT, new, ["whole"], names)]
        statuses = [process.wait() for process in both]
        if any(statuses) or train(ROOT, old, ["resume"], names).wait():
            sys.exit("Training failed.")
        differences = {
            name: [difference(old / "whole" / name, it / name) for it in (new / "whole", old / "resumed")]
            for name in names
        }
    print(f"| Config | Against {arguments.commit} | Resumed from it |\n|---|---|---|")
    for name, pair in differences.items():
        print(f"| {name} | {' | '.join(it or 'same' for it in pair)} |")
    sys.exit(any(map(any, differences.values())))


if __name__ == "__main__":
    main()
