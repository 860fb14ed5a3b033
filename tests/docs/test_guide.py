"""Follow docs/guide.md as a reader would."""

import math
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import etude
from tests.support.running import BIN, ROOT, rows


def steps_to_succeed(results):
    good = (row["timesteps_total"] for row in results if row.get("evaluation/info/success", 0) >= 0.9)
    return next(good, math.inf)


def follow(case):
    """Save the files and run the commands of the first or the second case. Return what each printed."""
    text = (ROOT / "docs" / "guide.md").read_text(encoding="utf-8").split("\n## A second case")[case]
    for name, contents in re.findall(r"as\s`(\S+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(contents)
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "").splitlines():
        done = subprocess.run(line, shell=True, env=os.environ | path, capture_output=True, text=True)
        assert done.returncode == 0 and "Warning" not in done.stderr, f"{line}\n{done.stderr}"
        printed[line.split()[1]] = done.stdout
    return printed


@pytest.mark.slow
def test_the_guides_commands_work_and_its_lessons_help():
    printed = follow(0)
    assert "distance" in printed["init"] and "drift" in printed["init"]
    assert "info/success" in printed["eval"]
    taught, direct = rows("results/buoy"), rows("results/direct")
    assert taught[-1]["lesson/distance"] == 2
    assert steps_to_succeed(taught) < steps_to_succeed(direct)

    buoys = np.float32([[5, 0], [-5, 0], [0, 5], [0, -5]])
    (actions,) = onnxruntime.InferenceSession("buoy.onnx").run(["discrete_actions"], {"obs_0": buoys})
    policy = etude.load_policy("results/buoy", "best")
    assert actions[:, 0].tolist() == [policy.act(buoy) for buoy in buoys]


@pytest.mark.slow
def test_the_shops_policy_beats_the_rule_and_the_rule_is_best_where_the_guide_says():
    _, *table = (re.split(r"\s{2,}", line.strip()) for line in follow(1)["eval"].splitlines())
    assert [row[1] for row in table] == ["shop", "rule.py:top_up", "random"] * 6
    for _, player, _, _, difference in table:
        if player != "shop":
            gap, margin = map(float, difference.split("±"))
            assert gap > margin
    rule = {int(row[0]): float(row[3].split()[0]) for row in table[1::3]}
    assert rule[2] > rule[6] < rule[10]
    assert Path("cost.png").read_bytes().startswith(b"\x89PNG")
