"""Settings that are valid one by one, but that `learn` refuses or that cannot work together."""

from collections.abc import Sequence

from etude.settings import unity
from etude.settings.behavior import BehaviorSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters, PPOHyperparameters
from etude.settings.parameters import Lesson
from etude.settings.samplers import Ramp
from etude.settings.schema import Settings
from etude.settings.tree import Remarks, Steps
from etude.text.messages import did_you_mean, listed


def refusals(behavior: BehaviorSettings) -> Remarks:
    """What would change what is learned, and is not built."""
    signals = {name: signal for name, signal in behavior.reward_signals if signal}
    trainer = behavior.trainer_type
    if behavior.policy:
        if behavior.self_play:
            yield ("self_play",), "A behavior with a `policy` is not trained. Remove that, or self_play."
        return
    if behavior.is_unread:  # it is asked again once its trainer is imported
        return
    if "teammates" in behavior.trainer.needs and getattr(behavior.hyperparameters, "shared_critic", False):
        yield (
            ("hyperparameters", "shared_critic"),
            f"The critic of {trainer} sees the team. Remove shared_critic.",
        )
    if "demonstrations" in behavior.demo_paths and behavior.network_settings.critic_parameters:
        why = "Demonstrations hold no parameters for critic_parameters to show. Remove one of the two."
        yield ("hyperparameters", "demonstrations"), why
    if getattr(behavior.hyperparameters, "hindsight", None):
        where = "hyperparameters", "hindsight"
        if behavior.network_settings.memory:
            yield where, "hindsight cannot be used with memory, which has seen the real goal. Remove one."
        if "extrinsic" not in signals:
            yield where, "hindsight changes the environment's reward. Add the reward signal 'extrinsic'."
    for name, signal in signals.items():
        if signal.network_settings.memory:
            path = ("reward_signals", name, "network_settings", "memory")
            yield path, "memory is not built for a reward signal's network. Remove it."
    if "rnd" in signals and not signals["rnd"].network_settings.widths:
        why = "It has no hidden layer, so there is no random network to imitate. Set num_layers to 1 or more."
        yield ("reward_signals", "rnd", "network_settings"), why
    if not signals:
        yield ("reward_signals",), "There is no reward signal to learn from. Add 'extrinsic'."


def environment_refusals(settings: Settings) -> Remarks:
    if unity.is_unity(settings):
        yield from unity.refusals(settings)
    elif settings.env_settings.env_args and settings.env_settings.env:
        yield ("env_settings", "env_args"), "env_args is for Unity builds. Use env_kwargs."


def unknown_behaviors(settings: Settings) -> Remarks:
    """Those that `env_settings.agents` names, and that nothing defines."""
    names = list(settings.behaviors)
    for pattern, name in settings.env_settings.agents.items():
        if names and name not in names and settings.default_settings is None:
            why = f"There is no behavior {name!r} among {listed(names)}.{did_you_mean(name, names)}"
            yield ("env_settings", "agents", pattern), why


def warnings(settings: Settings) -> Remarks:
    behaviors: dict[Steps, BehaviorSettings] = {
        ("behaviors", name): own for name, own in settings.behaviors.items()
    }
    if settings.default_settings and not behaviors:
        behaviors["default_settings",] = settings.default_settings
    for prefix, behavior in behaviors.items():
        yield from (((*prefix, *path), f"`learn` refuses this: {why}") for path, why in refusals(behavior))
        yield from (((*prefix, *path), why) for path, why in doubts(behavior))
    for path, why in (*environment_refusals(settings), *unknown_behaviors(settings)):
        yield path, f"`learn` refuses this: {why}"
    for name, parameter in settings.environment_parameters.items():
        lessons = parameter.curriculum
        for index, lesson in enumerate(lessons):
            found = {
                "completion_criteria": _lesson_doubt(lesson, index + 1 == len(lessons), settings),
                "regression_criteria": _regression_doubt(lessons, index, settings),
                "value": _ramp_doubt(lesson, settings),
            }
            path = ("environment_parameters", name, "curriculum", index)
            yield from (((*path, key), doubt) for key, doubt in found.items() if doubt)


def doubts(behavior: BehaviorSettings) -> Remarks:
    given, max_steps = behavior.hyperparameters, behavior.max_steps
    if behavior.is_unread:
        return
    if given.batch_size > given.buffer_size:
        yield (
            ("hyperparameters", "batch_size"),
            f"batch_size ({given.batch_size}) is larger than buffer_size ({given.buffer_size}), "
            "so the buffer never holds a whole batch.",
        )
    if isinstance(given, OffPolicyHyperparameters):
        if (cloning := behavior.behavioral_cloning) and (cloning.num_epoch or cloning.samples_per_update):
            yield (
                ("behavioral_cloning",),
                f"With {behavior.trainer_type}, cloning takes one gradient step for each of the trainer's, "
                "so num_epoch and samples_per_update have no effect.",
            )
        if given.buffer_init_steps >= max_steps:
            yield (
                ("hyperparameters", "buffer_init_steps"),
                f"The warm-up of {given.buffer_init_steps} steps lasts as long as the run "
                f"(max_steps is {max_steps}), so nothing is learned.",
            )
    elif isinstance(given, PPOHyperparameters):
        if given.buffer_size > max_steps:
            yield (
                ("hyperparameters", "buffer_size"),
                f"buffer_size ({given.buffer_size}) is larger than max_steps ({max_steps}), "
                "so there is at most one update.",
            )
        if given.epsilon_schedule == "linear" and given.epsilon_final > given.epsilon:
            yield ("hyperparameters", "epsilon_final"), "This is larger than epsilon, so epsilon rises."
    if not behavior.reward_signals.extrinsic and any(signal for _, signal in behavior.reward_signals):
        yield (
            ("reward_signals",),
            "There is no 'extrinsic' signal, so the environment's reward is not learned from.",
        )


def _lesson_doubt(lesson: Lesson, is_last: bool, settings: Settings) -> str | None:
    criteria, behaviors = lesson.completion_criteria, settings.behaviors
    if criteria is None:
        return None
    if is_last:
        return f"'{lesson.name}' is the last lesson, which is never left, so its criteria have no effect."
    never = f"The lesson '{lesson.name}' can never be left"
    if criteria.behavior and len(behaviors) > 1 and criteria.behavior not in behaviors:
        if settings.default_settings is None:
            hint = did_you_mean(criteria.behavior, behaviors)
            return f"{never}: there is no behavior '{criteria.behavior}'.{hint}"
        return None
    if criteria.measure == "progress" and criteria.threshold >= 1:
        return f"{never}: progress is 1 only when the run ends."
    limit = settings.env_settings.max_episode_steps
    if criteria.measure == "episode_length" and limit and criteria.threshold >= limit:
        return f"{never}: no episode is longer than max_episode_steps ({limit})."
    watched = [behaviors[criteria.behavior]] if criteria.behavior in behaviors else behaviors.values()
    if watched and all(criteria.min_lesson_length > behavior.max_steps for behavior in watched):
        return f"{never}: min_lesson_length asks for more episodes than max_steps has steps."
    return None


def _regression_doubt(lessons: Sequence[Lesson], index: int, settings: Settings) -> str | None:
    lesson, behaviors = lessons[index], settings.behaviors
    if (back := lesson.regression_criteria) is None:
        return None
    if index == 0:
        return f"'{lesson.name}' is the first lesson, with none to go back to, so this has no effect."
    if (
        back.behavior
        and len(behaviors) > 1
        and back.behavior not in behaviors
        and not settings.default_settings
    ):
        hint = did_you_mean(back.behavior, behaviors)
        return f"There is no behavior '{back.behavior}', so this has no effect.{hint}"
    before = lessons[index - 1]
    arrival, onward = before.completion_criteria, lesson.completion_criteria
    flips = f"The run may flip between '{before.name}' and '{lesson.name}' for ever"
    if arrival and arrival.measure == "progress" and not arrival.min_lesson_length:
        return (
            f"{flips}: progress never falls, so '{before.name}' is completed again at once. "
            "Give its completion_criteria a min_lesson_length."
        )
    if arrival and arrival.measure == back.measure and back.threshold >= arrival.threshold:
        return (
            f"{flips}: it goes on when {back.measure} is above {arrival.threshold:g}, and back when that is "
            f"below {back.threshold:g}. Set this threshold below {arrival.threshold:g}."
        )
    is_last = index + 1 == len(lessons)
    if onward and not is_last and onward.measure == back.measure and back.threshold >= onward.threshold:
        return (
            f"{flips}: it goes back unless {back.measure} is already enough to complete '{lesson.name}'. "
            f"Set this threshold below {onward.threshold:g}."
        )
    return None


def _ramp_doubt(lesson: Lesson, settings: Settings) -> str | None:
    ramp, steps = lesson.value, settings.max_steps
    if not steps and settings.default_settings:
        steps = settings.default_settings.max_steps
    if not isinstance(ramp, Ramp) or not steps:
        return None
    if ramp.start_step >= steps:
        return f"The run ends at step {steps}, so this ramp never leaves its start_value."
    if ramp.end_step and ramp.end_step > steps:
        return f"The run ends at step {steps}, before this ramp reaches the end_value that evaluation uses."
    return None
