"""Optuna's sampler and pruner. The study lives in memory, and is rebuilt from the record on a resume."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from etude.core.seeding import reset_seed
from etude.errors import missing_extra
from etude.settings.schema import SweepRange
from etude.sweeps.plan import Plan, Values
from etude.sweeps.standings import mean_value
from etude.sweeps.state import Combination

try:
    import optuna
except ImportError:
    raise missing_extra("sweep", "A sweep with `trials` or `early_stopping`") from None

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

_REDUCTION = 3  # each rung is this many times as far as the one before, and one in this many goes on
_DRAWS = 100  # that may all be repeats, before the values are gone through in order


class Search:
    def __init__(self, plan: Plan, history: Sequence[Combination]) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._plan = plan
        self._spaces = plan.axes
        self._distributions = {key: _distribution(space) for key, space in self._spaces.items()}
        self._trials: dict[int, optuna.Trial] = {}  # by the combination's number
        self._study = optuna.create_study(
            direction="maximize" if plan.objective.mode == "max" else "minimize",
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=_REDUCTION),
        )
        for combination in history:
            self._adopt(combination.number, combination.values)
            for rung, mean in enumerate(combination.rung_means):
                self.stops(combination, rung, mean)
            if combination.outcome:
                self.ended(combination)

    def propose(self, history: Sequence[Combination]) -> Values:
        """Values for the next combination. A repeat would only repeat its runs, so it is drawn again."""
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

    def stops(self, combination: Combination, rung: int, mean: float) -> bool:
        trial = self._trials[combination.number]
        trial.report(mean, _REDUCTION**rung)
        return trial.should_prune()

    def ended(self, combination: Combination) -> None:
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
            key: [*map(repr, space.values)].index(repr(values[key])) if space.values else values[key]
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
