"""Search and early stopping, by Optuna. Its study is in memory, and a resume rebuilds it from the state."""

import itertools
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

from etude.core.seeding import reset_seed
from etude.errors import missing_extra
from etude.settings.sweep import SweepRange
from etude.sweeps.plan import Values
from etude.sweeps.scheduler import Arrival, Scheduler
from etude.sweeps.standings import mean_value
from etude.sweeps.state import Combination, SweepState

try:
    import optuna
except ImportError:
    raise missing_extra("sweep", "A sweep with `trials` or `early_stopping`") from None

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

log = logging.getLogger(__name__)

_RUNGS = (1 / 9, 1 / 3)  # of max_steps
_REDUCTION = 3  # each rung is this many times as far as the one before, and one in this many goes on
_DRAWS = 100  # that may all be repeats, before the values are gone through in order


class Search(Scheduler):
    def __init__(self, state: SweepState) -> None:
        super().__init__(state)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan = plan = state.plan
        self._spaces = plan.axes
        self._distributions = {key: _distribution(space) for key, space in self._spaces.items()}
        self._trials: dict[int, optuna.Trial] = {}  # by the combination's number
        self._study = optuna.create_study(
            direction="maximize" if plan.objective.mode == "max" else "minimize",
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_REDUCTION),
        )
        for combination in state.combinations:
            self._adopt(combination.number, combination.values)
            for rung, mean in enumerate(combination.rung_means):
                self._stops(combination, rung, mean)
            if combination.outcome:
                self._ended(combination)

    def first_values(self) -> Iterator[Values]:
        for number, values in enumerate(() if self._plan.sweep.trials else self._plan.grid()):
            self._adopt(number, values)
            yield values

    def propose(self) -> Values | None:
        """A repeat would only repeat its runs, so it is drawn again."""
        if len(history := self._state.combinations) == self._plan.count:
            return None
        seed = reset_seed(self._plan.seeds[0], "search", 0, len(history))  # no state to lose in a resume
        self._study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        at_random = optuna.samplers.RandomSampler(seed=seed)
        tried = {repr(earlier.values) for earlier in history}  # as text, since 1, 1.0 and true are equal
        for _ in range(_DRAWS):
            trial = self._study.ask(self._distributions)
            values = {
                key: space.values[trial.params[key]] if space.values else trial.params[key]
                for key, space in self._spaces.items()
            }
            if repr(values) not in tried:
                self._trials[len(history)] = trial
                return values
            self._study.tell(trial, state=TrialState.FAIL)  # which the sampler ignores
            self._study.sampler = at_random
        # Only a range too narrow to hold enough different numbers has none left.
        values = next((it for it in self._in_order(len(history) + 1) if repr(it) not in tried), values)
        self._adopt(len(history), values)
        return values

    def next_pause(self, combination: Combination, max_steps: int) -> int | None:
        ahead = _RUNGS[len(combination.rung_means) :] if self._plan.sweep.early_stopping else ()
        return math.ceil(ahead[0] * max_steps) if ahead else None

    def decide(self, combination: Combination, arrival: Arrival | None) -> Sequence[Combination]:
        if arrival:
            stops = self._stops(combination, len(combination.rung_means), arrival.mean)
            combination.rung_means.append(arrival.mean)
            if not stops or all(arrival.finished):
                return [combination]
            combination.outcome = "stopped early"
            log.info(
                "Combination %d is stopped early, with a mean of %.4g.", combination.number, arrival.mean
            )
        self._ended(combination)
        return ()

    def _stops(self, combination: Combination, rung: int, mean: float) -> bool:
        trial = self._trials[combination.number]
        trial.report(mean, _REDUCTION**rung)
        return trial.should_prune()

    def _ended(self, combination: Combination) -> None:
        trial = self._trials[combination.number]
        if combination.outcome == "stopped early":
            self._study.tell(trial, state=TrialState.PRUNED)
        elif combination.outcome == "failed":
            # TPE ranks last a pruned trial that reported nothing, so a new one stands in for this one.
            self._study.tell(trial, state=TrialState.FAIL)
            self._study.add_trial(
                optuna.create_trial(
                    state=TrialState.PRUNED, params=trial.params, distributions=self._distributions
                )
            )
        else:
            self._study.tell(trial, mean_value(combination))

    def _in_order(self, most: int) -> Iterator[Values]:
        """The combinations of each parameter's first values."""
        axes = [_listed(space)[:most] for space in self._spaces.values()]
        return (dict(zip(self._spaces, row, strict=True)) for row in itertools.product(*axes))

    def _adopt(self, number: int, values: Values) -> None:
        chosen = {
            key: space.position(values[key]) if space.values else values[key]
            for key, space in self._spaces.items()
        }
        self._study.enqueue_trial(chosen)
        self._trials[number] = self._study.ask(self._distributions)


def _listed(space: SweepRange) -> Sequence[Any]:
    if space.int_uniform:
        return range(space.int_uniform[0], space.int_uniform[1] + 1)
    return space.values or space.bounds


def _distribution(space: SweepRange) -> BaseDistribution:
    if space.values:  # by position, since a value may be a list or a section
        return CategoricalDistribution(range(len(space.values)))
    if space.int_uniform:
        return IntDistribution(*space.int_uniform)
    return FloatDistribution(*space.bounds, log=space.log_uniform is not None)
