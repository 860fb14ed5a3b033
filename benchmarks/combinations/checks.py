"""What must hold of a case that is allowed, and of a pair that is refused."""

import json
import math
import re
import signal
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import etude
from benchmarks.combinations.commands import Done, run
from benchmarks.combinations.configs import STEPS, config_of
from benchmarks.combinations.features import REFUSED, Case, Pair, completed
from benchmarks.combinations.serving import disagreement
from etude.analysis.results import read_results
from etude.inference.finding import find_policies

_INEXACT = ("envpool", "unity")  # backends, as the docs say
_SIGNS_OF_LIFE = {
    ("self_play", "on"): "self_play/elo",
    ("signal", "curiosity"): "learner/curiosity_value_mean",
    ("signal", "rnd"): "learner/rnd_value_mean",
    ("imitation", "gail"): "learner/gail_loss",
    ("imitation", "cloning"): "learner/cloning_loss",
    ("encoder", "portable"): "learner/encoder_loss",
}


class Fault(Exception):
    pass


def check_allowed(case: Case, folder: Path) -> None:
    """Train it, kill it, resume, compare it with an unbroken run, and evaluate and export it."""
    prepare(case, folder)
    killed = run(folder, "learn", "c.yaml", "--run-id=cut", kill_at=STEPS * 3 // 5)
    _ended(killed, "The run to kill", -signal.SIGKILL)
    resumed = _ended(run(folder, "learn", "--run-id=cut", "--resume"), "The resume")
    _require(re.search(r"Resuming .* from [1-9]", resumed.messages), "The resume began from nothing.")

    whole, cut = (folder / "results" / it for it in ("whole", "cut"))
    rows = [row for row in _rows(cut) if row.get("behavior", "Walker") == "Walker"]
    _require(rows[-1]["done"] and rows[-1]["timesteps_total"] >= STEPS, "The run did not finish.")
    keys = ["learner/value_loss", "evaluation/episode_reward_mean"]
    for key in keys + [key for value, key in _SIGNS_OF_LIFE.items() if value in case.items()]:
        _require(any(row.get(key) is not None for row in rows), f"No row has {key}.")
    is_exact = json.loads((cut / "run_logs" / "training_status.json").read_text())["exact_resume"]
    _require(is_exact == (case["backend"] not in _INEXACT), f"exact_resume is {is_exact}: {resumed.messages}")
    if is_exact:
        _ended(run(folder, "learn", "c.yaml", "--run-id=whole"), "The unbroken run")
        _require(_rows(cut) == _rows(whole), "The resumed run has other rows.")
        _require(_weights(cut) == _weights(whole), "The resumed run has other weights.")

    files = "--trace=steps.csv", "--episodes-out=episodes.jsonl", "--record=recorded"
    scores = _ended(
        run(folder, "eval", "cut", "--checkpoint=best", "--behavior=Walker", "--json", *files), "eval"
    )
    _require(math.isfinite(json.loads(scores.answers)["episode_reward_mean"]), "eval gave no score.")
    exported = run(folder, "export", "cut", "--behavior=Walker", "-o", "policy.onnx")
    if case["encoder"] == "jax":
        _refused(exported, "cannot be exported to ONNX", folder / "policy.onnx")
    else:
        _ended(exported, "export")
        _ended(run(folder, "export", "cut", "--unity", "--deterministic"), "export --unity")
        policy = etude.load_policy(cut, behavior="Walker", trust_code=True)
        _require(not (problem := disagreement(folder / "policy.onnx", policy)), f"The ONNX file {problem}.")


def check_refused(pair: Pair, folder: Path) -> None:
    """With all else at its plainest."""
    folder.mkdir(parents=True)
    (folder / "c.yaml").write_text(yaml.safe_dump(config_of(completed(dict(pair)), folder)))
    _refused(run(folder, "learn", "c.yaml"), REFUSED[pair], folder / "results")


def prepare(case: Case, folder: Path) -> None:
    """Make the folder, with the case's `c.yaml` and any demonstrations."""
    folder.mkdir(parents=True)
    config = config_of(case, folder) | {"callbacks": ["benchmarks.combinations.commands:Killer"]}
    (folder / "c.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    if case["imitation"] != "off":
        options = "--policy=random", "--behavior=Walker", "--episodes=4", "--record=demos"
        _ended(run(folder, "eval", "c.yaml", *options), "Recording")


def _rows(run_folder: Path) -> list[dict[str, Any]]:
    return [
        {key: value for key, value in row.items() if key == "timesteps_total" or not key.startswith("time")}
        for row in read_results(run_folder)
    ]


def _weights(run_folder: Path) -> list[dict[str, bytes]]:
    return [
        {name: np.asarray(array).tobytes() for name, array in saved.weights.items()}
        for checkpoint in ("last", "best")
        for _, saved in find_policies(str(run_folder), "results", checkpoint, None)
    ]


def _refused(done: Done, words: str, unwritten: Path) -> None:
    _ended(done, "What should be refused", 2)
    _require(words in done.messages, f"The refusal lacks {words!r}: {done.messages}")
    _require(not unwritten.exists(), f"The refusal left {unwritten.name}.")


def _ended(done: Done, what: str, status: int = 0) -> Done:
    _require(done.status == status, f"{what} ended with {done.status}:\n{done.messages[-1500:]}")
    return done


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise Fault(fault)
