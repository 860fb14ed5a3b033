"""Choosing what a sweep ranks by, before its plan is saved."""

import logging

from etude.analysis.objective import choose, of_evaluation, same_measure
from etude.core.measure_names import ELO
from etude.errors import SettingsError
from etude.settings import Settings, to_plain
from etude.settings.sweep import SweepSettings
from etude.settings.unity import is_unity, named_in_advance
from etude.text.messages import did_you_mean, printable

log = logging.getLogger(__name__)


def with_objective(settings: Settings, sweep: SweepSettings) -> Settings:
    """The settings with the sweep's metric and mode spelt out, and the best checkpoint chosen alike."""
    if is_unity(settings) and not named_in_advance(settings, "A sweep").env_settings.env:
        raise SettingsError(
            "A sweep needs a Unity build, since the editor plays one run. Give one with --env."
        )
    evaluation = settings.evaluation
    own = of_evaluation(to_plain(settings))
    preferences = {"the config": own}
    behavior, key = _ranked(settings, sweep.metric)
    usual = _training_metric(settings, behavior)
    if not key and (why := _why_not_by_evaluation(settings, sweep)):
        by = "Elo" if usual == ELO else "training reward"
        log.warning("%s, so trials are ranked by their %s. sweep.metric chooses another.", why, by)
        preferences = {}
    metric, mode = choose(preferences, key, sweep.mode, fallback=lambda: usual)
    if evaluation and same_measure(own[0].metric, metric) and evaluation.mode != mode:
        if "mode" in evaluation.model_fields_set:
            log.warning(
                "sweep.mode is %s and evaluation.mode is %s, for the same measure. "
                "Each trial's best checkpoint will be the one that the sweep thinks worst.",
                *(mode, evaluation.mode),
            )
        else:
            evaluation = evaluation.model_copy(update={"mode": mode})
    if sweep.early_stopping and metric.startswith("evaluation/") and evaluation and not evaluation.interval:
        log.warning(
            "No trial can be stopped early by %s before it is evaluated. Set evaluation.interval.", metric
        )
    metric = f"{behavior}/{metric}" if len(settings.trained) > 1 else metric
    sweep = sweep.model_copy(update={"metric": metric, "mode": mode})
    return settings.model_copy(update={"sweep": sweep, "evaluation": evaluation})


def _training_metric(settings: Settings, behavior: str) -> str:
    return ELO if settings.behaviors[behavior].self_play else "episode_reward_last100"


def _ranked(settings: Settings, metric: str | None) -> tuple[str, str | None]:
    """The behavior that the sweep ranks by, and the key in its rows, if one is named."""
    names = list(settings.trained)
    owner, key = settings.owner_and_key(metric) if metric else (None, None)
    if owner in names or (owner is None and not names[1:]):
        return owner or names[0], key
    if owner:
        why = f"{owner!r} has a `policy`, so it is not trained and has no results."
    else:
        hint = did_you_mean(key.partition("/")[0], names) if key and "/" in key else ""
        usual = _training_metric(settings, names[0])
        usual = next((it.metric for it in of_evaluation(to_plain(settings))), usual)
        why = (
            f"The run trains several behaviors: {', '.join(names)}. Say whose results rank the trials, "
            f"as in {names[0]}/{key if key and not hint else usual}.{hint}"
        )
    raise SettingsError(printable(f"sweep.metric: {why}"))


def _why_not_by_evaluation(settings: Settings, sweep: SweepSettings) -> str | None:
    if settings.evaluation is None:
        return None
    if sweep.parameters.keys() & {"evaluation", "evaluation.metric", "evaluation.mode"}:
        return "The evaluation's metric is swept"
    rules = [
        *settings.stop,
        *(key.removeprefix("stop.") for key in sweep.parameters if key.startswith("stop")),
    ]
    if rule := next(
        (key for key in rules if not settings.owner_and_key(key)[1].startswith("evaluation/")), None
    ):
        return f"The stop rule on {rule!r} can end a run long after its last evaluation, or before its first"
    return None
