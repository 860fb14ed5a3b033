"""MLflow."""

import os
import re
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from etude.analysis.run import Run
from etude.text.dotted import flatten
from etude.trackers.tracker import Tracker

_IDENTITY, _LAST_STEP, _CHANGED = "etude.id", "etude.last_step", "etude.changed."  # tags
_ENDINGS = {"finished": "FINISHED", "interrupted": "KILLED"}
_LONGEST_KEY, _LONGEST_VALUE = 250, 6000
_SQLITE = "sqlite:///"
_LOCK_SECONDS = 300


class MLflow(Tracker):
    """With no `tracking_uri`, it uses MLflow's own: MLFLOW_TRACKING_URI, or a store in the working folder."""

    package = "mlflow"

    def __init__(
        self,
        tracking_uri: str | None = None,
        experiment: str | None = None,
        tags: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._uri = tracking_uri
        self._experiment = str(experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "etude")
        self._tags = {key: str(value) for key, value in (tags or {}).items()}

    def _open(self, run: Run, identity: str, settings: dict[str, Any]) -> int:
        import mlflow

        uri = self._uri or mlflow.get_tracking_uri()
        with _alone_with(uri):
            self._client = mlflow.MlflowClient(uri)
            experiment = self._experiment_id()
        if found := self._client.search_runs([experiment], f"tags.`{_IDENTITY}` = '{identity}'"):
            tracked = found[0]
            self._client.update_run(tracked.info.run_id, "RUNNING")
        else:
            tags = self._tags | {_IDENTITY: identity}
            tracked = self._client.create_run(experiment, tags=tags, run_name=run.id)
        self._id = tracked.info.run_id
        self._log_settings(settings, tracked.data.params, tracked.data.tags)
        return int(tracked.data.tags.get(_LAST_STEP, 0))

    def _experiment_id(self) -> str:
        from mlflow import MlflowException

        if experiment := self._client.get_experiment_by_name(self._experiment):
            return str(experiment.experiment_id)
        try:
            return str(self._client.create_experiment(self._experiment))
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # which means that another trial was quicker
                raise
            return str(self._client.get_experiment_by_name(self._experiment).experiment_id)

    def _log_settings(self, settings: dict[str, Any], params: dict[str, str], tags: dict[str, str]) -> None:
        """A parameter cannot be changed, so the value that a resume has given it becomes a tag."""
        from mlflow.entities import Param, RunTag

        new, changed = [], []
        texts = {_key(key): str(it)[:_LONGEST_VALUE] for key, it in flatten(settings).items()}
        for key, value in texts.items():
            if key not in params:
                new.append(Param(key, value))
            elif tags.get(tag := _key(_CHANGED + key), params[key]) != value:
                changed.append(RunTag(tag, value))
        self._client.log_batch(self._id, params=new, tags=changed, synchronous=True)

    def _log(self, values: dict[str, Any], step: int) -> None:
        from mlflow.entities import Metric, RunTag

        now = int(1000 * time.time())
        numbers = {_key(key): float(value) for key, value in values.items() if isinstance(value, int | float)}
        metrics = [Metric(key, value, now, step) for key, value in numbers.items()]
        self._client.log_batch(self._id, metrics, tags=[RunTag(_LAST_STEP, str(step))], synchronous=True)

    def _close(self, run: Run) -> None:
        self._client.set_terminated(self._id, _ENDINGS.get(run.status, "FAILED"))


def _alone_with(uri: str) -> AbstractContextManager[object]:
    """Trials that start together would each create the tables of a new SQLite store, and break it."""
    if not uri.startswith(_SQLITE):
        return nullcontext()
    store = Path(uri.removeprefix(_SQLITE).partition("?")[0])
    return FileLock(store.with_name(f".{store.name}.lock"), timeout=_LOCK_SECONDS)


def _key(name: str) -> str:
    """MLflow refuses a whole batch for one name that is not a plain relative path."""
    parts = re.sub(r"[^\w./ -]", "_", name)[:_LONGEST_KEY].split("/")
    return "/".join(re.sub(r"^\.|[. ]$|^$", "_", part) for part in parts)[:_LONGEST_KEY]
