"""A first config for an environment, with comments that say what to try next."""

import json
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from etude.core.spaces import Leaf, Spaces
from etude.environments import catalogue
from etude.environments.lanes import EpisodeStart
from etude.environments.making import EnvConfig, Environment
from etude.environments.probing import probe
from etude.environments.wrapping import owns, wrapper_chain
from etude.settings.trainers import BUILT
from etude.text.messages import printable


class _Size(NamedTuple):
    max_steps: int
    summary_freq: int
    learning_rate: str
    num_epoch: int
    hidden_units: int


_SMALL = _Size(300_000, 5_000, "1e-3", 10, 64)
_LARGE = _Size(1_000_000, 20_000, "3e-4", 10, 128)
_IMAGES = _Size(2_000_000, 20_000, "2.5e-4", 4, 256)

_TEMPLATE = """\
# Save this as config.yaml, then run: learn config.yaml --run-id first
# Observations: {observations}
# Actions: {actions}

behaviors:
  {behavior}:
    trainer_type: ppo           # or {other_trainer}, which takes other hyperparameters
    max_steps: {size.max_steps}
    summary_freq: {size.summary_freq}
    time_horizon: 256
    hyperparameters:
      buffer_size: 2048         # steps sampled for each round of updates
      batch_size: 256
      num_epoch: {size.num_epoch}
      learning_rate: {size.learning_rate}
      beta: {beta:<19} # the entropy bonus: raise it to explore for longer
      normalize_reward: true
    network_settings:
      hidden_units: {size.hidden_units}
      num_layers: 2
      normalize: {normalize:<14} # standardize observations by their running mean and variance
    reward_signals:
      extrinsic:
        gamma: 0.99             # the agent looks about 1 / (1 - gamma) steps ahead

env_settings:
  env: {env}
  num_envs: 8
{time_limit}
{stop}
{targets}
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


def starter_config(env: str) -> str:
    """The text of a YAML file that trains PPO on `env`."""
    spec, _ = probe(EnvConfig(env), EpisodeStart(seed=0, parameters={}), {"": None})
    with closing(Environment(EnvConfig(env))) as environment:
        return _TEMPLATE.format(**_training(environment, spec.spaces[""]), **_parameters(environment))


def _training(environment: Environment, spaces: Spaces) -> dict[str, Any]:
    env, name = environment.env, environment.env_config.env
    vectors = [leaf for leaf in spaces.observations if leaf.kind == "continuous"]
    continuous = any(leaf.kind == "continuous" for leaf in spaces.actions)
    if any(leaf.kind == "image" for leaf in spaces.observations):
        size = _IMAGES
    else:
        size = _SMALL if sum(leaf.size for leaf in vectors) < 8 else _LARGE
    limit, threshold = (env.spec.max_episode_steps, env.spec.reward_threshold) if env.spec else (None, None)
    return {
        "observations": _describe(spaces.observations),
        "actions": _describe(spaces.actions),
        "behavior": _quoted(name.rpartition(":")[2]),
        "env": _quoted(name),
        "size": size,
        "other_trainer": [name for name, kind in BUILT.items() if not kind.lack(spaces)][-1],
        "beta": "0.0" if continuous else "0.01",
        "normalize": "true" if vectors else "false",
        "time_limit": "" if limit else "  # max_episode_steps: 1000     # if episodes may never end\n",
        "stop": (
            "# stop: {episode_reward_last100: 100}  # end early at this mean reward\n"
            if threshold is None
            else f"stop:\n  episode_reward_last100: {threshold:g}  # the registered reward threshold\n"
        ),
    }


def _parameters(environment: Environment) -> dict[str, Any]:
    attributes, arguments = catalogue.attributes(environment), catalogue.arguments(environment)
    receives = any(owns(layer, "set_parameters") for layer in wrapper_chain(environment.env))
    lines = ["The environment's set_parameters method receives each parameter, by any name."] * receives
    for heading, targets in (
        ("Attributes that parameters can set before each episode, with their values now:", attributes),
        ("Constructor arguments; the environment is made again when one changes:", arguments),
    ):
        width = max(map(len, targets), default=0)
        lines += [heading] * bool(targets)
        lines += [f"  {text:<{width}}  {_shown(value)}" for text, value in targets.items()]
    if options := catalogue.options(environment):
        lines.append(f"Reset options: {', '.join(options)}")

    real = [
        text
        for text, value in (attributes | arguments).items()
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


def _describe(parts: tuple[Leaf, ...]) -> str:
    return ", ".join(f"{leaf.kind} {leaf.shape or ''}".strip() for leaf in parts)


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray | np.floating):
        least, most = (np.min(value), np.max(value)) if value.size else (0, 0)
        span = f"{least:.4g}" if least == most else f"{least:.4g} to {most:.4g}"
        return span if value.size == 1 else f"{value.size} values, {span}"
    return f"{value:g}" if isinstance(value, float) else repr(value)[:60]


def _quoted(text: str) -> str:
    """JSON's strings are YAML's too, whatever they hold."""
    return json.dumps(text, ensure_ascii=False)
