"""Reading back what the trackers stored, and a callback that ends a run."""

import json
import os
import signal
import struct
from pathlib import Path

OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
}
_BLOCK, _HEADER = 32768, 7  # bytes, in LevelDB's log format


class EndsAt:
    """Ends the run after the row at `steps`, once."""

    def __init__(self, steps, kill=False):
        self.steps, self.kill = steps, kill

    def on_result_logged(self, result):
        if result["timesteps_total"] == self.steps and not Path("ended").exists():
            Path("ended").touch()
            if self.kill:
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt


def _wandb_records(path):
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, pieces = path.read_bytes(), _HEADER, b""
    while at + _HEADER <= len(data):
        if (room := _BLOCK - at % _BLOCK) < _HEADER:
            at += room
            continue
        _, size, kind = struct.unpack_from("<IHB", data, at)
        start, at = at + _HEADER, at + _HEADER + size
        pieces += data[start:at]
        if kind in (1, 4) and at <= len(data):  # a whole record, or its last piece
            yield Record.FromString(pieces)
            pieces = b""


def _values(items):
    return {item.key or "/".join(item.nested_key): json.loads(item.value_json) for item in items}


def wandb_runs():
    """What the offline folders hold, by the tracked run's id, in the order that it was written."""
    runs = {}
    for path in sorted(Path("wandb").glob("offline-run-*/*.wandb*"), key=lambda it: it.stat().st_mtime_ns):
        for record in _wandb_records(path):
            if record.HasField("run"):
                it = record.run
                run = runs.setdefault(it.run_id, {"rows": []})
                run |= {"name": it.display_name, "group": it.run_group, "project": it.project}
                run["config"] = _values(it.config.update)
            elif record.HasField("history"):
                run["rows"].append(_values(record.history.item))
    return runs


def mlflow_runs(uri, experiment="etude"):
    """Each run, with the steps and values of each of its metrics."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])

    def history(run, key):
        return sorted((it.step, it.value) for it in client.get_metric_history(run.info.run_id, key))

    return [(run, {key: history(run, key) for key in run.data.metrics}) for run in runs]
