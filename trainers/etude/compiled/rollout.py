"""A JAX environment's ticks as one `lax.scan`: act, step, and reset the copies whose episodes have ended."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from etude.compiled.layers import JaxLayers
from etude.core.spaces import Leaf
from etude.core.trajectory import Trajectory
from etude.environments.adapters.jax import JaxAdapter, State
from etude.networks.actor import Actor, Noise, PolicyOutput
from etude.networks.layers import Layers, Tensor, Weights


class Starts(NamedTuple):
    """What episodes follow from, with a row for each."""

    seeds: Tensor
    values: Mapping[str, Tensor]  # by parameter
    shown: Tensor  # the parameters as the critic sees them; None if it does not


class Lanes(NamedTuple):
    starts: Starts  # of the running episodes
    state: State
    observations: tuple[Tensor, ...]
    memory: Tensor
    lengths: Tensor


class Draws(NamedTuple):
    """[T, lanes, ...]. The host draws them, since each draw inside a scan is a loop of its own."""

    noise: Noise | None
    explores: Tensor  # whether to act at random; None if never
    uniforms: tuple[Tensor, Tensor] | None


def begun(env: JaxAdapter, actor: Actor, starts: Starts) -> Lanes:
    observation, state = jax.vmap(env.begin)(starts.seeds, starts.values)
    count = len(starts.seeds)
    blank = jnp.zeros((count, actor.torso.memory_size), jnp.float32), jnp.zeros(count, jnp.int32)
    return Lanes(starts, state, _observations(actor, observation, starts), *blank)


def rollout(
    env: JaxAdapter, actor: Actor, ticks: int, weights: Weights, lanes: Lanes, draws: Draws, supply: Starts
) -> tuple[Lanes, Trajectory, Mapping[str, Tensor]]:
    """The lanes afterwards, the steps, and their `info`. New episodes take the supply's rows in order."""
    layers = JaxLayers(weights)

    def restart(lanes: Lanes, used: Tensor, ended: Tensor) -> Lanes:
        rows = jnp.maximum(used + ended.cumsum() - 1, 0)
        fresh = begun(env, actor, jax.tree.map(lambda column: column[rows], supply))
        return Lanes(*jax.tree.map(lambda new, old: jnp.where(ended, new.T, old.T).T, fresh, lanes))

    def tick(carry: tuple[Lanes, Tensor], drawn: Draws) -> tuple[tuple[Lanes, Tensor], Any]:
        before, used = carry
        starts, lengths = before.starts, before.lengths + 1
        actions, memory, output = _act(actor, layers, before, drawn)
        given = actor.spaces.batched_actions(actions, jax.dtypes.canonicalize_dtype)
        it = jax.vmap(env.advance)(starts.seeds, lengths, before.state, given, starts.values)
        after = Lanes(starts, it.state, _observations(actor, it.observation, starts), memory, lengths)
        row = before.observations, actions, it.reward, it.terminated, it.truncated, after.observations
        ended = it.terminated | it.truncated
        # Outside `vmap` this is a real branch, so a tick in which no episode ends pays for no reset.
        after = jax.lax.cond(ended.any(), restart, lambda same, *_: same, after, used, ended)
        return (after, used + ended.sum()), (row, before.lengths, output, it.info)

    (last, _), (rows, lengths, outputs, info) = jax.lax.scan(tick, (lanes, jnp.zeros((), int)), draws, ticks)
    return last, Trajectory._make([*rows, lengths, None, None, outputs, None]), info


def _act(
    actor: Actor, layers: Layers, lanes: Lanes, drawn: Draws
) -> tuple[Tensor, Tensor, PolicyOutput | None]:
    """The actions, the next memory, and an output that on-policy learning would compute again."""
    actions: Tensor = 0.0
    memory, kept = lanes.memory, None
    if layers.weights:
        output, memory = actor.forward(layers, lanes.observations, memory)
        actions = actor.choose(layers, output, drawn.noise)
        if actor.head == "gaussian":
            kept = jax.tree.map(lambda it: jnp.broadcast_to(it, (len(actions), it.shape[-1])), output)
    if drawn.uniforms:
        at_random = actor.uniform_actions(layers, lanes.observations, *drawn.uniforms)
        actions = jnp.where(drawn.explores[:, None], at_random, actions)
    return actions, memory, kept


def _observations(actor: Actor, observation: Any, starts: Starts) -> tuple[Tensor, ...]:
    parts = actor.spaces.observations
    return tuple(starts.shown if it.kind == "parameters" else _part(it, it.pick(observation)) for it in parts)


def _part(leaf: Leaf, values: Any) -> Tensor:
    if leaf.kind == "mask":
        return jnp.hstack([it.reshape(len(it), -1) for it in jax.tree.leaves(values)]).astype(bool)
    if values[0].size != leaf.size:
        raise ValueError(f"It gave the wrong shape of {leaf.label}: {values.shape[1:]}, not {leaf.shape}.")
    values = values.reshape(-1, *leaf.shape)
    if leaf.origin:
        values -= jnp.asarray(leaf.origin, values.dtype).reshape(leaf.shape)
    return values.astype(jax.dtypes.canonicalize_dtype(leaf.dtype))
