"""Timing any trainer from outside, by when its JSON lines arrive."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from benchmarks.training import ROOT


class Timing(NamedTuple):
    steps_per_second: float  # after warming up
    first_result: float  # seconds from the start
    total: float  # seconds from the start to the exit
    megabytes: float  # peak resident memory
    rows: list[dict[str, Any]]  # after warming up


def timed(
    command: Sequence[object], seconds: float | None, warm_after: int = 0, environment: Mapping[str, str] = {}
) -> Timing:
    """Run to the end or, with `seconds`, for that long after the first report past `warm_after` steps."""
    started, first, marks = time.perf_counter(), None, []
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            cwd=ROOT,
            env=os.environ | dict(environment),
        )
        assert process.stdout is not None
        for line in process.stdout:
            if line.startswith("{"):
                now, row = time.perf_counter(), json.loads(line)
                first = first or now - started
                if row["timesteps_total"] > warm_after:
                    marks.append((now, row))
                if seconds is not None and len(marks) > 1 and now - marks[0][0] >= seconds:
                    process.terminate()
                    break
        process.stdout.close()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        total = time.perf_counter() - started
        if not marks or (seconds is None and process.returncode):
            errors.seek(0)
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
    (begin, early), (end, late) = marks[0], marks[-1]
    rate = (late["timesteps_total"] - early["timesteps_total"]) / (end - begin) if end > begin else 0.0
    return Timing(rate, first or total, total, usage.ru_maxrss / 1024, [row for _, row in marks[1:] or marks])
