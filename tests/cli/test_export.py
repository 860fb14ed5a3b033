import json
import shutil
from pathlib import Path

import onnx
import pytest

from tests.support.running import tiny
from tests.support.scoring import as_run, at_step, invoke, untrained


@pytest.fixture
def run():
    saved = untrained(tiny(env_settings={"wrappers": ["gymnasium.wrappers:TimeAwareObservation"]}))
    as_run(saved)
    return as_run(at_step(saved, 200))


def export(*arguments):
    """The path that is printed, the steps in that file, and whether it has a random operator."""
    path = Path(invoke("export", *arguments).stdout.strip())
    model = onnx.load(path)
    steps = next(json.loads(entry.value) for entry in model.metadata_props if entry.key == "steps")
    return path, steps, any(node.op_type.startswith("Random") for node in model.graph.node)


def test_each_export_has_a_name_of_its_own(run):
    assert export("a") == (run / "Agent-200.onnx", 200, True)
    assert export("a", "--checkpoint", 100) == (run / "Agent-100.onnx", 100, True)
    assert export(run, "--deterministic") == (run / "Agent-200-deterministic.onnx", 200, False)
    assert export("a", "-o", "new/p.onnx") == (Path("new/p.onnx"), 200, True)


def test_a_copied_checkpoint_gets_the_file_inside_it(run):
    copy = shutil.copytree(run / "checkpoints/100", Path("copy").resolve())
    assert export("copy") == (copy / "Agent-100.onnx", 100, True)


def test_the_wrappers_left_outside_are_named(run):
    assert "TimeAwareObservation" in invoke("export", "a").stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["b"], 3, "There is no run 'b'"),
        (["a", "-o", "notes.txt"], 2, "must end in .onnx"),
        (["a", "-o", "notes.txt/p.onnx"], 1, "Cannot write"),
    ],
)
def test_refusals(run, arguments, status, message):
    Path("notes.txt").write_text("mine")
    result = invoke("export", *arguments, status=status)
    assert message in result.stderr
    assert (result.stdout, Path("notes.txt").read_text()) == ("", "mine")
