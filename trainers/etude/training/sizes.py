"""The least memory that a run needs, worked out before anything is allocated."""

import math
from collections import Counter
from fractions import Fraction
from itertools import pairwise

import numpy as np

from etude.core.spaces import Spaces
from etude.environments.lanes import EnvSpec
from etude.errors import SettingsError
from etude.host.ram import memory_bytes
from etude.settings import Settings
from etude.settings.behavior import BehaviorSettings, NetworkSettings
from etude.settings.hyperparameters import OffPolicyHyperparameters, OnPolicyHyperparameters

# Bytes for each, all on the low side, so that nothing that fits is refused.
_PROCESS, _WORKER, _THREAD, _ENVIRONMENT, _EPISODE = 200 * 2**20, 30 * 2**20, 2**18, 2**11, 2**8
_FLOAT = 4
_WEIGHT = 6 * _FLOAT  # itself, its gradient, Adam's two moments, and copies while it is replaced

Needs = dict[tuple[str, str], int]  # bytes, by what they are for and the settings that decide them


def needed_bytes(settings: Settings, spec: EnvSpec) -> int:
    """Raise a SettingsError if that is more than there is."""
    needs = Counter(_run_needs(settings))
    for name, behavior in settings.trained.items():
        spaces, lanes = spec.spaces[name], spec.lane_count(name, settings.env_settings.num_envs)
        needs.update(_needs(behavior, spaces, lanes, 1 + spec.most_mates(name)))
        if rules := behavior.self_play:
            snapshots = min(rules.window, behavior.max_steps // max(1, rules.save_steps))
            needs["The snapshots", "self_play.window"] += (
                snapshots * _FLOAT * _torso(behavior.network_settings, spaces)
            )
    total, offered = _PROCESS + sum(needs.values()), memory_bytes()
    if total > offered:
        what, keys = max(needs, key=needs.__getitem__)
        raise SettingsError(
            f"This run would take at least {_gib(total)} of memory, and {_gib(offered)} may be used here. "
            f"{what} would take {_gib(needs[what, keys])}. Lower {keys}."
        )
    return total


def _run_needs(settings: Settings) -> Needs:
    own = settings.env_settings
    return {
        ("The environments", "num_envs"): own.num_envs * _ENVIRONMENT,
        ("The workers", "num_workers"): 0 if own.ray else min(own.num_workers, own.num_envs) * _WORKER,
        ("The threads", "threads"): (settings.threads or 1) * _THREAD,
        ("An evaluation", "evaluation.episodes"): settings.evaluation.episodes * _EPISODE
        if settings.evaluation
        else 0,
    }


def _needs(behavior: BehaviorSettings, spaces: Spaces, lanes: int, team: int) -> Needs:
    """Each step of a rollout holds those of `team` agents."""
    hyper, network = behavior.hyperparameters, behavior.network_settings
    observation = sum(leaf.size * np.dtype(leaf.dtype).itemsize for leaf in spaces.observations)
    step = observation + _FLOAT * (spaces.action_width + 2)
    activations = _FLOAT * sum(network.widths)
    needs = {
        ("The environments", "num_envs"): lanes * (3 * step + activations),
        ("The networks", "hidden_units, num_layers or memory_size"): _WEIGHT * _weights(behavior, spaces),
    }
    if isinstance(hyper, OffPolicyHyperparameters):
        sampled = hyper.train_freq or math.ceil(hyper.steps_per_update)
        draws = int(max(sampled, lanes) / Fraction(hyper.steps_per_update) - 1) * hyper.batch_size
        stored = step + 8 + (_FLOAT * network.memory.memory_size if network.memory else 0)
        quantiles = getattr(hyper, "n_critics", 0) * getattr(hyper, "n_quantiles", 0)
        return needs | {
            ("A rollout", "train_freq or steps_per_update"): sampled * 3 * step,
            ("The replay buffer", "buffer_size"): min(hyper.buffer_size, behavior.max_steps) * stored,
            ("An iteration's draws", "batch_size or train_freq, or raise steps_per_update"): draws * 8,
            ("A batch", "batch_size"): hyper.batch_size * (2 * step + activations),
            ("A batch's returns", "n_step"): hyper.batch_size * (hyper.n_step - 1) * 4 * _FLOAT,
            ("A batch's quantiles", "n_quantiles"): hyper.batch_size * quantiles**2,
        }
    assert isinstance(hyper, OnPolicyHyperparameters)
    length = network.memory.sequence_length if network.memory else 1
    sequences = lanes * length if length > 1 else 0
    return needs | {
        ("A rollout", "buffer_size"): hyper.buffer_size * 4 * step * team,
        ("Its sequences", "sequence_length"): max(0, sequences - hyper.buffer_size) * 4 * step,
        ("A batch", "batch_size"): min(hyper.batch_size, hyper.buffer_size) * activations * team,
        ("The order of its batches", "num_epoch"): (hyper.num_epoch - 1) * (hyper.buffer_size // length) * 12,
    }


def _weights(behavior: BehaviorSettings, spaces: Spaces) -> int:
    signals = [signal for name, signal in behavior.reward_signals if signal and name != "extrinsic"]
    network, critics = behavior.network_settings, behavior.hyperparameters.torsos - 1
    own = _torso(network, spaces) + critics * _torso(network.of_critic, spaces)
    return own + sum(_torso(signal.network_settings, spaces) for signal in signals)


def _torso(network: NetworkSettings, spaces: Spaces) -> int:
    inputs = sum(
        sum(leaf.choices) if leaf.kind == "discrete" else leaf.size
        for leaf in spaces.observations
        if not network.encoder and (leaf.kind != "image" or network.vis_encode_type == "fully_connected")
    )
    lstm = [network.memory.memory_size // 2, 2 * network.memory.memory_size] if network.memory else []
    return sum(before * after for before, after in pairwise([inputs, *network.widths, *lstm]))


def _gib(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size < 2**70 else "over a trillion GiB"
