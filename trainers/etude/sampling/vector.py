"""Sampling a vector environment, which is restored by its saved state and not by playing episodes again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from etude.core.episode import Pairing, ParameterDraw
from etude.core.seeding import reset_seed
from etude.environments.backends.vector import VectorEnvironments
from etude.environments.checks import Fault
from etude.environments.generators import globals_kept, seed_globals
from etude.environments.lanes import EnvSpec
from etude.networks.actor import Actor
from etude.sampling.local import LocalSampler
from etude.sampling.records import EpisodePlan, Request, Sample, SamplerState


class _HeldPlan(NamedTuple):
    """A plan at one step, so that what all copies share changes only between two samples."""

    plan: EpisodePlan
    steps: int

    def start(self, environment: int, number: int, steps: int) -> tuple[int, ParameterDraw] | None:
        return self.plan.start(environment, number, self.steps)

    def pairing(self, environment: int, number: int) -> Pairing | None:
        return self.plan.pairing(environment, number)


class VectorSampler(LocalSampler):
    def __init__(
        self, spec: EnvSpec, actors: Mapping[str, Actor], count: int, watch: Callable[[], None]
    ) -> None:
        self._vector = VectorEnvironments(spec, count)
        super().__init__(self._vector, spec, actors, range(count), count, watch)

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        with self._own_globals(after.ticks if after else 0):
            return self._saved(super().begin(plan, steps, after), steps)

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        assert state.batch is not None
        ((lanes,), logs) = state.lanes.values(), state.logs
        (buffers,) = self._vector.buffers.values()
        resets_alike = (lanes.open_steps is None) == (buffers.deciding is None)
        if resets_alike and logs[0].draw.values.keys() == self._spec.env_config.parameters.keys():
            try:
                with self._own_globals(0):
                    self._vector.reset({index: log.start for index, log in enumerate(logs)})
                    if not state.ticks or self._vector.set_state(state.batch, lanes.observations):
                        return state
            except Fault as fault:
                raise self._failure(fault, logs[fault.index], 0, steps) from fault
        self.exact = False
        return self.begin(plan, steps, state)

    def sample(self, state: SamplerState, request: Request) -> Sample:
        plan = _HeldPlan(request.plan, request.steps)
        if (start := plan.start(0, 0, 0)) and self._vector.environment.is_outdated_by(start[1].values):
            state = self.begin(plan, request.steps, state)
        with self._own_globals(state.ticks + 1):
            sample = super().sample(state, request._replace(plan=plan))
            return sample._replace(state=self._saved(sample.state, request.steps))

    def _saved(self, state: SamplerState, steps: int) -> SamplerState:
        try:
            return state._replace(batch={"backend": self._spec.batched, **self._vector.get_state()})
        except Fault as fault:
            raise self._failure(fault, state.logs[0], 0, steps) from fault

    @contextmanager
    def _own_globals(self, tick: int) -> Iterator[None]:
        """What the environment draws from `random` and `numpy.random` then repeats, with no state to save."""
        with globals_kept():
            seed_globals(reset_seed(self._spec.seed, "globals", 0, tick))
            yield
