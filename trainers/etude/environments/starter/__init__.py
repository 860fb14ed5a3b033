"""A first config for an environment, with comments that say what to try next."""

import json
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from etude.core.spaces import Leaf, Spaces
from etude.environments.adapters.choosing import COMPILED
from etude.environments.games import Game, SpacePair
from etude.environments.generators import globals_kept
from etude.environments.lanes import EpisodeStart
from etude.environments.making import EnvConfig, Environment
from etude.environments.probing import probe
from etude.environments.starter import catalogue
from etude.environments.starter.first_cast import FirstCast, first_cast
from etude.environments.starter.first_settings import first_settings
from etude.environments.wrapping import owners
from etude.errors import SettingsError
from etude.settings.roster import Roster
from etude.settings.schema import BACKENDS
from etude.settings.trainers import DEFAULT, TRAINERS
from etude.settings.values import folded
from etude.text.messages import listed, printable

_TEMPLATE = """\
# Save this as config.yaml, then run: learn config.yaml --run-id first
{spaces}

behaviors:
{behaviors}
env_settings:
  env: {env}
{backend}{agents}  num_envs: 8
{time_limit}
{stop}
# To follow a number that `step` puts in `info`, here `cost`, add its total for each episode to the results:
# report: [info_sum/cost]

{targets}
#
# Besides uniform, a sampler_type can be one of these, with its sampler_parameters:
#   log_uniform  min_value, max_value: for a scale that spans powers of ten
#   choice       values, and perhaps weights: for whole numbers, flags and names
#   gaussian     mean, st_dev: add min_value and max_value to truncate it
#   ramp         start_value, end_value: moves from one to the other as training goes on
#   prioritized  min_value, max_value: draws most where the reward is changing fastest
#
# Uncomment this for a curriculum that ends in randomization, and choose your own threshold:
# environment_parameters:
#   {example}:
{how}#     curriculum:
#       - name: fixed
#         value: {value}
#         completion_criteria: {{measure: progress, threshold: 0.25}}  # or reward, or info/KEY
#       - name: randomized
#         value:
#           sampler_type: uniform
#           sampler_parameters: {{min_value: {low}, max_value: {high}}}
"""
_BEHAVIOR = """\
  {behavior}:
    trainer_type: {trainer:<13} # `etude init --trainer` also writes one for {others}
{training}    network_settings:
      hidden_units: {hidden_units}
      num_layers: 2
      normalize: {normalize:<14} # standardize observations by their running mean and variance
    reward_signals:
      extrinsic:
        gamma: 0.99             # the agent looks about 1 / (1 - gamma) steps ahead
"""
_SELF_PLAY = """\
    self_play:                  # remove this, and the evaluation's metric, if the two are not rivals
      save_steps: 10000         # steps between snapshots of the policy, which become its opponents
      swap_steps: 2000          # an opponent's steps until the next is drawn
      window: 10                # how many of the newest snapshots can be drawn
      play_against_latest_model_ratio: 0.5
"""
_AGAINST_RANDOM = """\
evaluation:                     # against a random player, or the `opponent` that you name here
  interval: 20000
  episodes: 100
  metric: win_rate

# stop: {evaluation/win_rate: 0.95}  # end early at this share of wins
"""


def starter_config(env: str, trainer: str = DEFAULT, backend: str = "auto") -> str:
    """The text of a YAML file that trains on `env`."""
    if (trainer := folded(trainer)) not in TRAINERS:
        raise SettingsError(f"--trainer must be one of {', '.join(TRAINERS)}, not {trainer!r}.")
    if (backend := folded(backend)) not in BACKENDS:
        raise SettingsError(f"--backend must be one of {', '.join(BACKENDS)}, not {backend!r}.")
    env_config = EnvConfig(env, backend=backend)
    with globals_kept(), closing(Environment(env_config)) as environment:
        made = environment.env
        if isinstance(made, Game):
            cast = first_cast(made.spaces, made.is_turn_based)
            declared = {name: made.spaces[agents[0]] for name, agents in cast.behaviors.items()}
        else:
            cast = FirstCast({env.rpartition(":")[2]: []})
            declared = dict.fromkeys(cast.behaviors, (made.observation_space, made.action_space))
        sections = _task(environment, cast) | _parameters(environment)
    env_config = replace(env_config, roster=Roster(cast.agents))
    spaces = probe(env_config, EpisodeStart(seed=0, parameters={}), dict.fromkeys(cast.behaviors))[0].spaces
    others = _other_trainers(trainer, spaces, isinstance(made, Game))
    return _TEMPLATE.format(
        backend="" if backend == "auto" else f"  backend: {backend}\n",
        spaces="\n#\n".join(_spaces(name, cast, spaces[name], declared[name]) for name in cast.behaviors),
        behaviors="".join(
            _behavior(name, trainer, others, spaces[name]) + _SELF_PLAY * cast.self_play
            for name in cast.behaviors
        ),
        **sections,
    )


def _other_trainers(trainer: str, spaces: Mapping[str, Spaces], is_game: bool) -> str:
    """Those that suit every behavior. This one is refused unless it does."""
    others = " or ".join(
        name
        for name, kind in TRAINERS.items()
        if name != trainer
        and (is_game or "teammates" not in kind.needs)
        and not any(map(kind.lack, spaces.values()))
    )
    for name, own in spaces.items():
        if lack := TRAINERS[trainer].lack(own):
            whose = printable(f" for {name!r}") if len(spaces) > 1 else ""
            raise SettingsError(f"{trainer} {lack}{whose}. Choose --trainer {others}.")
    return others


def _spaces(name: str, cast: FirstCast, spaces: Spaces, declared: SpacePair) -> str:
    agents = cast.behaviors[name]
    lines = [printable(f"# The behavior {name!r} acts for {listed(agents)}.")] if agents else []
    lines.append(_describe("Observations", spaces.observations, declared[0]))
    lines.append(_describe("Actions", spaces.actions, declared[1]))
    return "\n".join(lines)


def _behavior(name: str, trainer: str, others: str, spaces: Spaces) -> str:
    return _BEHAVIOR.format(
        behavior=_quoted(name),
        trainer=trainer,
        others=others,
        normalize="true" if any(leaf.kind == "continuous" for leaf in spaces.observations) else "false",
        **first_settings(TRAINERS[trainer], spaces)._asdict(),
    )


def _task(environment: Environment, cast: FirstCast) -> dict[str, Any]:
    env = environment.env
    limit, threshold = (env.spec.max_episode_steps, env.spec.reward_threshold) if env.spec else (None, None)
    limit = environment.adapter.limit if environment.adapter else limit
    if cast.self_play:
        stop = _AGAINST_RANDOM
    elif threshold is None:
        stop = "# stop: {episode_reward_last100: 100}  # end early at this mean reward\n"
    else:
        stop = f"stop:\n  episode_reward_last100: {threshold:g}  # the registered reward threshold\n"
    agents = "".join(f"    {_quoted(agent)}: {_quoted(name)}\n" for agent, name in cast.agents.items())
    return {
        "env": _quoted(environment.env_config.env),
        "agents": agents and f"  agents:                       # the behavior of each\n{agents}",
        "time_limit": "" if limit else "  # max_episode_steps: 1000     # if episodes may never end\n",
        "stop": stop,
    }


def _parameters(environment: Environment) -> dict[str, Any]:
    attributes, arguments = catalogue.attributes(environment), catalogue.arguments(environment)
    receives = bool(owners(environment.env, "set_parameters"))
    lines = ["The environment's set_parameters method receives each parameter, by any name."] * receives
    is_compiled = environment.adapter and environment.adapter.backend in COMPILED
    remade = (
        "each takes one value for the run"
        if is_compiled
        else "the environment is made again when one changes"
    )
    for heading, targets in (
        ("Attributes that parameters can set before each episode, with their values now:", attributes),
        (f"Constructor arguments; {remade}:", arguments),
    ):
        width = max(map(len, targets), default=0)
        lines += [heading] * bool(targets)
        lines += [f"  {text:<{width}}  {_shown(value)}" for text, value in targets.items()]
    if options := catalogue.options(environment):
        lines.append(f"Reset options: {', '.join(options)}")

    real = [
        text
        for text, value in (attributes | ({} if environment.adapter else arguments)).items()
        if isinstance(value, float | np.ndarray) and np.any(value)
    ]
    if real and not receives:
        how = f"#     target: {_quoted(real[0])}\n#     mode: scale  # multiply the value above\n"
        example = {"example": real[0].rpartition(".")[2], "how": how, "value": 1.0, "low": 0.8, "high": 1.25}
    else:
        how = "" if receives else "#     target: name_of_an_attribute\n"
        example = {"example": "difficulty", "how": how, "value": 0.0, "low": 0.0, "high": 1.0}
    lines = lines or ["No attribute or argument was found for parameters to set."]
    return {"targets": "\n".join(f"# {printable(line)}" for line in lines), **example}


def _describe(heading: str, parts: tuple[Leaf, ...], space: Any) -> str:
    """A comment of one line, or for a Dict or Tuple one for each part."""
    if not any(leaf.path for leaf in parts):
        return f"# {heading}: {', and '.join(_contents(leaf, space) for leaf in parts)}"
    names = [printable("/".join(map(str, leaf.path))) or "(in info)" for leaf in parts]
    width = max(map(len, names))
    lines = (f"#  {name:<{width}}  {_contents(leaf, space)}" for name, leaf in zip(names, parts, strict=True))
    return "\n".join([f"# {heading}:", *lines])


def _contents(leaf: Leaf, whole_space: Any) -> str:
    count, plural = " x ".join(map(str, leaf.shape)) or "1", "s" * (leaf.size != 1)
    if leaf.kind == "mask":
        return f"a mask over {leaf.size} choices"
    if leaf.kind == "image":
        return f"an image, {count}"
    if leaf.kind == "discrete":
        return f"{count} discrete value{plural}, from {min(leaf.low):.0f} to {max(leaf.high):.0f}"
    space = leaf.pick(whole_space)
    low, high = (np.min(space.low), np.max(space.high)) if isinstance(space, Box) and leaf.size else (0, 1)
    kind = "continuous" if space.dtype.kind == "f" else "whole"
    return f"{count} {kind} number{plural}, from {float(low):g} to {float(high):g}"


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray):
        least, most = (np.min(value), np.max(value)) if value.size else (0, 0)
        span = f"{least:.4g}" if least == most else f"{least:.4g} to {most:.4g}"
        return span if value.size == 1 else f"{value.size} values, {span}"
    if isinstance(value, float | np.floating):
        return str(float(f"{value:g}"))  # with its point, which tells it from a whole number
    return str(value) if isinstance(value, np.integer) else repr(value)[:60]


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too, whatever they hold."""
    return json.dumps(text, ensure_ascii=False)
