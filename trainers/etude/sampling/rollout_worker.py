"""A Ray actor's side of sampling: a `LocalSampler` over its share of the environments.

It imports no JAX, unless an encoder does.
"""

import faulthandler
import os
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray import cloudpickle
from threadpoolctl import threadpool_limits

from etude.cluster.shipping import Shipment, copy_below, relocated
from etude.core.episode import EpisodeReport
from etude.environments.backends import open_environments
from etude.environments.lanes import EnvSpec
from etude.environments.making import EnvConfig
from etude.environments.pool import SECONDS_TO_START
from etude.environments.worker import fit_to_travel
from etude.errors import EtudeError
from etude.networks.actor import Actor
from etude.sampling.local import LocalSampler
from etude.sampling.records import EpisodePlan, Request, Sample, SamplerState, Script
from etude.settings import Settings


class RolloutWorker:
    """It keeps its own state, so that only the request travels out in each iteration."""

    _sampler: LocalSampler
    _state: SamplerState

    def call(self, method: str, *arguments: Any) -> Any:
        """An EtudeError is returned, since Ray would bury its message in a traceback."""
        try:
            return getattr(self, method)(*arguments)
        except EtudeError as error:
            return error
        finally:
            faulthandler.cancel_dump_traceback_later()
            self._watched_since = 0.0

    def ping(self) -> None:
        """Answered once Ray has found the actor a place."""

    def start(
        self, settings: Settings, spec: EnvSpec, policies: Mapping[str, Actor], code: Shipment, share: range
    ) -> None:
        own = settings.env_settings
        self._timeout = own.timeout_wait
        _exit_after(self._timeout + SECONDS_TO_START)
        self._root = tempfile.TemporaryDirectory(prefix="etude-")
        os.chdir(code.unpack(Path(self._root.name)))
        threadpool_limits(1, "blas")
        self._settings = relocated(settings, self._root.name)
        for encoder in filter(None, (actor.torso.encoder for actor in policies.values())):
            encoder.relocate(copy_below(self._root.name), self._settings.import_paths)
        here = replace(spec, env_config=EnvConfig.of(self._settings))
        environments = open_environments(here, share)
        self._sampler = LocalSampler(environments, spec, policies, share, own.num_envs, self._progress)
        for name, module in list(sys.modules.items()):
            if name.startswith("_etude_file_"):  # named after its path here, so the driver cannot import it
                cloudpickle.register_pickle_by_value(module)

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None) -> SamplerState:
        self._progress()
        self._state = self._sampler.begin(plan, steps, after)
        return self._state

    def restore(self, plan: EpisodePlan, steps: int, state: SamplerState) -> tuple[SamplerState, bool]:
        self._progress()
        self._state = self._sampler.restore(state, plan, steps)
        return self._state, self._sampler.exact

    def sample(self, request: Request, ticks: int) -> Sample:
        """`ticks` are the run's, which are those of whichever share has had most."""
        self._progress()
        players = dict(request.players)
        for name in (name for name, player in request.players.items() if player.script):
            copy = Script(str(self._settings.behaviors[name].policy), self._settings.import_paths)
            players[name] = players[name]._replace(script=copy)
        sample = self._sampler.sample(self._state._replace(ticks=ticks), request._replace(players=players))
        self._state = sample.state
        return sample._replace(episodes=list(map(_fit_to_travel, sample.episodes)))

    def close(self) -> None:
        with self._root:
            self._sampler.close()

    def _progress(self) -> None:
        """Push back the deadline for one step, but seldom, since that starts a thread."""
        if (now := time.monotonic()) > self._watched_since + 1:
            self._watched_since = now
            _exit_after(self._timeout + 1)


def _exit_after(seconds: float) -> None:
    """Print the stack and end the process, even from compiled code. The driver then replaces the actor."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)


def _fit_to_travel(report: EpisodeReport) -> EpisodeReport:
    info = fit_to_travel(dict(report.episode.info), cloudpickle.dumps)
    return report._replace(episode=replace(report.episode, info=info))
