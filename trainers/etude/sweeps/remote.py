"""Jobs on Ray. An actor hosts each job's process; the run's folder travels out, and its changes come back."""

import logging
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import ray

from etude.cluster.shipping import ROOT_VARIABLE, Shipment
from etude.errors import SettingsError
from etude.inference.finding import find_policy
from etude.runs.claim import Claim
from etude.runs.location import HOME_VARIABLE
from etude.settings import Settings
from etude.sweeps.gpus import learns_on_gpus
from etude.sweeps.jobs import Executor, Exit, Job, JobProcess, JobResult
from etude.sweeps.mirror import Changes, Source, apply
from etude.training.starting import COPY_VARIABLE, starting_from

log = logging.getLogger(__name__)

_SYNC_SECONDS = 1.0
_LOSSES = ray.exceptions.RayActorError, ray.exceptions.ObjectLostError, ray.exceptions.OutOfMemoryError


def executor_on_cluster(
    examples: Sequence[Settings], code: Shipment, jobs: int | None, cores: int
) -> Executor:
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    insists = any(settings.device == "gpu" for settings in examples)
    gpus = int(insists or (learns_on_gpus(examples) and any(node.get("GPU") for node in nodes)))
    fit = sum(
        min(node.get("CPU", 0) // cores, node.get("GPU", 0) if gpus else float("inf")) for node in nodes
    )
    if not (fit or jobs):
        raise SettingsError(
            f"A trial needs {cores} CPUs and {gpus} GPUs on one node, and the cluster has no such node. "
            "Lower threads or num_workers or, to wait for nodes that are yet to join, give --jobs."
        )
    if jobs and jobs > fit:
        log.warning("The cluster has room for %d trials at once. The others wait until it grows.", fit)
    hosts = ray.remote(_Host).options(num_cpus=cores, num_gpus=gpus)
    return Executor(partial(_RemoteJob, hosts, ray.put(code)), jobs or int(fit), cores)


class _Host:
    def ping(self) -> None:
        """Answered once Ray has found the actor a place."""

    def start(self, job: Job, code: Shipment, run: Changes, initial: Changes | None) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="etude-")
        root = Path(self._temporary.name)
        variables = {ROOT_VARIABLE: str(root / "code"), HOME_VARIABLE: str(job.folder.path)}
        job = job._replace(
            settings=job.settings.changed("checkpoint_settings", results_dir=str(root / "results"))
        )
        apply(run, job.folder.path)
        if not ray.get_gpu_ids():  # Ray hides no GPU from an actor that has reserved none
            variables["JAX_PLATFORMS"] = "cpu"
        if initial:
            apply(initial, root / "initial" / "policy")
            variables[COPY_VARIABLE] = str(root / "initial")
        self._source = Source(job.folder.path)
        self._source.changes()  # the driver has these
        self._process = JobProcess(job, variables, code.unpack(root / "code"))

    def sync(self, stop: bool) -> tuple[Changes | None, JobResult | None]:
        if stop:
            self._process.stop()
        deadline = time.monotonic() + _SYNC_SECONDS
        while not (result := self._process.poll()) and time.monotonic() < deadline:
            time.sleep(_SYNC_SECONDS / 10)
        changes = self._source.changes()
        if result:
            self._temporary.cleanup()
        return changes, result


class _RemoteJob:
    """A `Running` job. The driver holds the run's lock, so that its copy shows as running."""

    def __init__(self, hosts: Any, code: Any, job: Job) -> None:
        start = job.settings.checkpoint_settings
        self._claim = Claim(Path(start.results_dir), start.run_id)
        self._claim.hold()
        self._job, self._code = job, code
        self._host = hosts.remote()
        self._call = self._host.ping.remote()
        self._started = self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    def poll(self) -> JobResult | None:
        try:
            result = self._exchange()
        except ray.exceptions.RayTaskError as error:
            result = JobResult(Exit.FAILED, f"Its node could not host it.\n{error}")
        except _LOSSES as error:
            log.debug("%s", error)
            result = JobResult(Exit.LOST, "Its node or its actor died.")
        if result:
            ray.kill(self._host)
            self._claim.release()
        return result

    def _exchange(self) -> JobResult | None:
        if self._stopping and not self._started:
            return JobResult(Exit.LOST)
        if not ray.wait([self._call], timeout=0)[0]:
            return None
        changes, result = ray.get(self._call) or (None, None)
        if not self._started:
            self._started = True
            run = Source(self._job.folder.path).changes()
            job, initial = self._with_initial_policy()
            self._call = self._host.start.remote(job, self._code, run, initial)
            return None
        if changes:
            self._claim.confirm()
            apply(changes, self._job.folder.path)
        if not result:
            self._call = self._host.sync.remote(self._stopping)
        return result

    def _with_initial_policy(self) -> tuple[Job, Changes | None]:
        """The job, which names its source as the driver has it, and that policy's files."""
        if not (sources := self._job.settings.initial_policies):
            return self._job, None
        (source,) = set(sources.values())
        path = find_policy(source, self._claim.results_dir)[0]
        files = Source(path / "policy" if (path / "policy").is_dir() else path).changes()
        return self._job._replace(
            settings=starting_from(self._job.settings, dict.fromkeys(sources, path))
        ), files
