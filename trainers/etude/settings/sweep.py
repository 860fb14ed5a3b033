"""The `sweep` section: what is searched over, and how."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from etude.settings.base import Section, setting
from etude.settings.values import ANY_CASE, NUMBER, WHOLE, Count, FreeForm, Name, Number, Positive, Whole


class SweepRange(Section):
    """What one setting is searched over. A file may give `values` as a bare list."""

    values: tuple[FreeForm, ...] | None = setting(None, "The values to try")
    uniform: tuple[Number, Number] | None = setting(None, "The lowest and highest value")
    log_uniform: tuple[Positive, Positive] | None = setting(None, "The same, searched on a log scale")
    int_uniform: tuple[Whole, Whole] | None = setting(None, "The same, in whole numbers")

    @classmethod
    def spell_out(cls, data: Any) -> Any:
        return {"values": data} if isinstance(data, list) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(value is not None for _, value in self) != 1 or self.values == ():
            raise ValueError("Give a list of values, or one of uniform, log_uniform and int_uniform.")
        if self.values is None and self.bounds[0] > self.bounds[1]:
            raise ValueError("Give the lowest value first.")
        if self.values and len(set(map(repr, self.values))) < len(self.values):
            raise ValueError("A value is listed twice.")
        return self

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value, unless this is a list."""
        bounds = self.uniform or self.log_uniform or self.int_uniform
        assert bounds is not None
        return bounds

    @property
    def size(self) -> float:
        """How many different values it has."""
        if self.values:
            return len(self.values)
        low, high = self.bounds
        return high - low + 1 if self.int_uniform or low == high else math.inf

    def position(self, value: object) -> int:
        """In a list. Values are compared as text, since 1, 1.0 and true are equal."""
        return [*map(repr, self.values or ())].index(repr(value))


class PopulationSettings(Section):
    size: Annotated[int, Field(ge=2), WHOLE] = setting(8, "How many members are trained")
    interval: Count = setting(20000, "Steps between rankings")
    quantile: Annotated[float, Field(ge=0, le=0.5), NUMBER] = setting(
        0.25, "The share of the members that are replaced at each ranking, and of those that they copy"
    )


class SweepSettings(Section):
    seeds: Count = setting(1, "Runs of each combination")
    metric: Name | None = setting(
        None, "The result key that ranks them; null is the evaluation's, or else `episode_reward_last100`"
    )
    mode: Annotated[Literal["max", "min"], ANY_CASE] | None = setting(
        None, "Which way is better; null is as the evaluation has it for that key, or else high"
    )
    trials: Count | None = setting(None, "Combinations to search for; null is the full grid")
    early_stopping: Annotated[Literal["asha"], ANY_CASE] | None = setting(
        None, "Stop poor combinations early"
    )
    population: PopulationSettings | None = setting(None, "Change the values during training")
    parameters: dict[Name, SweepRange] = setting({}, "A list or a range for each dotted path, as in `--set`")
