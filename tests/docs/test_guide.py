"""Follow docs/guide.md as a reader would."""

import math
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime

import etude
from tests.support.running import BIN, ROOT, rows


def steps_to_succeed(results):
    good = (row["timesteps_total"] for row in results if row.get("evaluation/info/success", 0) >= 0.9)
    return next(good, math.inf)


def test_the_guides_commands_work_and_its_lessons_help():
    guide = (ROOT / "docs" / "guide.md").read_text()
    for name, text in re.findall(r"as\s`(\S+)`:\n\n```\w+\n(.*?)```", guide, re.DOTALL):
        Path(name).write_text(text)
    path = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).splitlines():
        done = subprocess.run(line, shell=True, env=os.environ | path, capture_output=True, text=True)
        assert done.returncode == 0 and "Warning" not in done.stderr, f"{line}\n{done.stderr}"
        printed[line.split()[1]] = done.stdout

    assert "distance" in printed["init"] and "drift" in printed["init"]
    assert "info/success" in printed["eval"]
    taught, direct = rows("results/buoy"), rows("results/direct")
    assert taught[-1]["lesson/distance"] == 2
    assert steps_to_succeed(taught) < steps_to_succeed(direct)

    buoys = np.float32([[5, 0], [-5, 0], [0, 5], [0, -5]])
    (actions,) = onnxruntime.InferenceSession("buoy.onnx").run(["discrete_actions"], {"obs_0": buoys})
    policy = etude.load_policy("results/buoy", "best")
    assert actions[:, 0].tolist() == [policy.act(buoy) for buoy in buoys]
