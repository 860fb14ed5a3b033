"""The metric that runs are ranked by, and which way is better. Every command and every sweep asks here."""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from etude.analysis.metrics import DEFAULT_METRICS, MODES
from etude.runs.folder import SWEEP_RECORD
from etude.text.dotted import owner_and_key
from etude.text.messages import printable

log = logging.getLogger(__name__)


class Objective(NamedTuple):
    metric: str
    mode: str = "max"

    def __str__(self) -> str:
        return printable(f"{self.metric} ({self.mode})")


def choose(
    preferences: Mapping[str, Sequence[Objective]],
    metric: str | None = None,
    mode: str | None = None,
    *,
    is_reported: Callable[[str], bool] = lambda metric: True,
    fallback: Callable[[], str] = lambda: "episode_reward_last100",
) -> Objective:
    """What was asked for; else what all the runs name for themselves; else the fallback.

    `preferences` holds each run's own objectives, by its id: its sweep's, and then its evaluation's.
    """
    if not metric:
        named = [[it.metric for it in own] for own in preferences.values()]
        shared = (key for key in next(iter(named), []) if all(key in keys for keys in named))
        metric = next(filter(is_reported, shared), None) or fallback()
        passed_over = {
            own[0]: name
            for name, own in preferences.items()
            if own and own[0].metric != metric and own[0].metric not in DEFAULT_METRICS
        }
        if passed_over:
            log.warning(
                "The runs' own metric is not the same in all, or some have no value of it: %s. "
                "They are compared by %s; --metric chooses another.",
                _examples(passed_over),
                printable(metric),
            )
    if not mode:
        stated: dict[Objective, str] = {}
        for name, own in preferences.items():
            if alike := [it for it in own if same_measure(it.metric, metric)]:
                stated.setdefault(alike[0], name)
        modes = {it.mode for it in stated}
        if len(modes) > 1:
            message = "The runs differ on which way is better: %s. High counts as good; --mode chooses."
            log.warning(message, _examples(stated))
        mode = "min" if modes == {"min"} else "max"
    return Objective(metric, mode)


def same_measure(one: str, other: str) -> bool:
    """Whether two keys measure one thing, in training or in evaluation, and so are better the same way."""
    return len({key.removeprefix("evaluation/").replace("_last100", "_mean") for key in (one, other)}) == 1


def of_evaluation(settings: Mapping[str, Any]) -> list[Objective]:
    """What chooses the best checkpoint under these plain settings, if they have an evaluation."""
    section = settings.get("evaluation")
    if not isinstance(section, dict):
        return []
    metric = str(section.get("metric", "episode_reward_mean")).removeprefix("evaluation/")
    return [Objective(f"evaluation/{metric}", "min" if section.get("mode") == "min" else "max")]


def swept_key(config: Mapping[str, Any]) -> tuple[str | None, str]:
    """Whose rows a sweep's stored settings rank by, and by which key. Only one of several is named."""
    trained = [name for name, own in config.get("behaviors", {}).items() if not own.get("policy")]
    return owner_and_key(config["sweep"]["metric"], trained if trained[1:] else ())


def of_sweep(folder: Path) -> list[Objective]:
    """What the sweep in this folder ranks by, if there is one. The metric is a key of rows."""
    return [it for _, it in _swept(folder)]


def behavior_of_sweep(folder: Path) -> str | None:
    return next((behavior for behavior, _ in _swept(folder)), None)


def _swept(folder: Path) -> list[tuple[str | None, Objective]]:
    try:
        config = json.loads((folder / SWEEP_RECORD).read_bytes())["plan"]["config"]
        metric, mode = config["sweep"]["metric"], config["sweep"]["mode"]
        if not (isinstance(metric, str) and mode in MODES):
            return []
        behavior, key = swept_key(config)
    except FileNotFoundError:
        return []
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        log.warning("Cannot read the metric of the sweep in %s: %r", folder, error)
        return []
    return [(behavior, Objective(key, mode))]


def _examples(names: Mapping[Objective, str]) -> str:
    return ", ".join(f"{printable(name)} has {objective}" for objective, name in list(names.items())[:3])
