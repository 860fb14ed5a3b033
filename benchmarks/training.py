"""Training shipped configs through the real command, for the benchmarks that measure what is learned."""

import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
OUT = ROOT / "benchmarks" / "out"
SEEDS = (1, 2, 3)
UNTUNED_SEEDS = (11, 12, 13, 14, 15)  # settings are chosen on seeds 1 to 10
LEARN = [sys.executable, "-m", "etude_cli", "learn"]


def train(config: Path, results: Path, run_id: str, seed: int, assignments: Sequence[str] = ()) -> Path:
    """Train on one thread, going on from an earlier call if the config and assignments are the same."""
    folder = results / run_id / f"seed{seed}"
    recipe = "\n".join([config.read_text(), *assignments])
    stamp = results / ".recipes" / run_id / f"seed{seed}"
    if folder.exists() and not (stamp.exists() and stamp.read_text() == recipe):
        shutil.rmtree(folder)
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.write_text(recipe)
    options = ["--results-dir", str(results), "--run-id", f"{run_id}/seed{seed}", "--seed", str(seed)]
    options += [f"--set={assignment}" for assignment in ("threads=1", *assignments)]
    subprocess.run(
        [*LEARN, str(config), *options, "--resume-or-start", "--quiet"], check=True, stdout=subprocess.DEVNULL
    )
    return folder
