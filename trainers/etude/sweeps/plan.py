"""What a sweep is to run. It is saved with the sweep, so that editing the config changes no later trial."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from etude.analysis.objective import Objective, swept_key
from etude.core.measure_names import is_over_steps
from etude.errors import SettingsError
from etude.settings import Settings, for_training, load, to_plain
from etude.settings.sweep import SweepRange, SweepSettings
from etude.settings.tree import Place, from_python, text_at
from etude.settings.unity import is_unity
from etude.sweeps.objective import with_objective
from etude.training.plugins import with_plugins

Values = dict[str, Any]  # by dotted path

CONFIG = "config"  # the key among those whose value names a config, where there are several


@dataclass(frozen=True)
class Plan:
    config: dict[str, Any]  # plain settings, with their `sweep` section
    folders: dict[str, str]  # for each swept setting, where a relative path among its values starts
    strict: bool = False  # whether an unknown key is refused in every section; 0.1.0 passed over some
    configs: dict[str, dict[str, Any]] = field(default_factory=dict)  # if several; `config` is the first

    @classmethod
    def of(cls, settings: Settings, folders: Mapping[str, str] = {}) -> Self:
        """From a run's settings. A swept setting that `folders` lacks has the working folder."""
        sweep = settings.sweep or SweepSettings()
        config = to_plain(with_objective(settings, sweep))
        # Only what was written, so that a default which follows from a swept setting goes on following it.
        config["behaviors"] = {
            name: own.model_dump(mode="json", exclude_unset=True) for name, own in settings.behaviors.items()
        }
        for key in ("run_id", "results_dir", "force", "resume"):
            config["checkpoint_settings"].pop(key, None)
        return cls(config, {key: folders.get(key, str(Path.cwd())) for key in sweep.parameters}, strict=True)

    @classmethod
    def of_several(cls, configs: Mapping[str, Settings], folders: Mapping[str, str] = {}) -> Self:
        """With these configs, by name, as one more axis."""
        sweep = _shared_section(configs)
        plans = {
            name: cls.of(it.model_copy(update={"sweep": sweep}), folders) for name, it in configs.items()
        }
        first, *others = plans.values()
        if any(it.objective != first.objective for it in others):
            each = ", ".join(f"{name} by {it.objective}" for name, it in plans.items())
            raise SettingsError(
                f"The configs would be ranked differently: {each}. Set sweep.metric and sweep.mode for all, "
                "as in --set sweep.metric=episode_reward_last100, or sweep them apart."
            )
        return replace(first, configs={name: it.config for name, it in plans.items()}) if others else first

    @cached_property
    def sweep(self) -> SweepSettings:
        return SweepSettings.model_validate(self.config["sweep"])

    @cached_property
    def axes(self) -> dict[str, SweepRange]:
        """What a combination has a value of."""
        configs = {CONFIG: SweepRange(values=tuple(self.configs))} if self.configs else {}
        return configs | self.sweep.parameters

    @property
    def objective(self) -> Objective:
        return Objective(self.config["sweep"]["metric"], self.config["sweep"]["mode"])

    @property
    def behavior(self) -> str | None:
        """The one that is ranked, where there are several."""
        return swept_key(self.config)[0]

    @property
    def key(self) -> str:
        """The metric, as that behavior's rows have it."""
        return swept_key(self.config)[1]

    @property
    def seeds(self) -> range:
        """The same for every combination. A population's members derive their own from these."""
        seed = self.config["env_settings"]["seed"]
        first = 1 if seed == -1 else seed
        return range(first, first + self.sweep.seeds)

    def with_seeds(self, seeds: int) -> Self:
        section = {"sweep": self.config["sweep"] | {"seeds": seeds}}
        configs = {name: config | section for name, config in self.configs.items()}
        return replace(self, config=self.config | section, configs=configs)

    @property
    def possible(self) -> float:
        """How many different combinations there are."""
        return math.prod(space.size for space in self.axes.values())

    @property
    def count(self) -> int:
        population = self.sweep.population
        return population.size if population else self.sweep.trials or int(self.possible)

    def grid(self) -> Iterator[Values]:
        lists = [space.values or () for space in self.axes.values()]
        return (dict(zip(self.axes, row, strict=True)) for row in itertools.product(*lists))

    def settings(self, values: Values) -> Settings:
        """A combination's settings, read as `--set` would have them."""
        overrides: dict[str, object] = {"sweep": None}
        values = dict(values)
        name = values.pop(CONFIG) if self.configs else None
        config = self.configs[name] if name else self.config
        for key, value in values.items():
            place = Place("sweep", Path(self.folders[key]), path=(key,), strict=self.strict)
            overrides[text_at(key, place)] = from_python(value, place)
        try:
            settings = load(config, overrides)
        except SettingsError as error:
            raise SettingsError(f"With {name}: {error}") if name else error from None
        if settings.import_paths and not config["import_paths"]:  # only the values name code
            folders = dict.fromkeys([*self.folders.values(), *settings.import_paths])
            settings = settings.model_copy(update={"import_paths": tuple(folders)})
        measure = self.key.removeprefix("evaluation/")
        if is_over_steps(measure) and measure not in settings.reported:
            settings = settings.model_copy(update={"report": (*settings.report, measure)})
        if is_unity(settings):  # trials run side by side, so each takes free ports
            settings = settings.changed("env_settings", base_port=None)
        settings = with_plugins(for_training(settings))
        return self._as_member(settings, it.interval) if (it := self.sweep.population) else settings

    def _as_member(self, settings: Settings, interval: int) -> Settings:
        """With a score in every interval, on the same episodes for all, and threads that ignore `--jobs`."""
        behaviors, evaluation = dict(settings.behaviors), settings.evaluation
        for name, own in settings.trained.items():
            behaviors[name] = own.model_copy(update={"summary_freq": min(own.summary_freq, interval)})
        if evaluation and evaluation.seed is None:
            evaluation = evaluation.model_copy(update={"seed": self.seeds[0]})
        if evaluation and self.key.startswith("evaluation/"):
            evaluation = evaluation.model_copy(
                update={"interval": min(evaluation.interval or interval, interval)}
            )
        return settings.model_copy(
            update={"behaviors": behaviors, "evaluation": evaluation, "threads": settings.threads or 1}
        )


def _shared_section(configs: Mapping[str, Settings]) -> SweepSettings:
    """All that the configs' `sweep` sections say, which must not be at odds."""
    keys: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    for name, settings in configs.items():
        own = settings.sweep.model_dump(exclude_unset=True) if settings.sweep else {}
        for shared, given in ((parameters, own.pop("parameters", {})), (keys, own)):
            for key, value in given.items():
                if shared.setdefault(key, value) != value:
                    raise SettingsError(
                        f"The configs share one `sweep` section, but {name} has another {key} there than "
                        "an earlier config. Give it in only one of them."
                    )
    return SweepSettings.model_validate(keys | {"parameters": parameters})
