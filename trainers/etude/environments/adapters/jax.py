"""An environment of pure JAX functions, in the one shape that compiled sampling and evaluation both step."""

import copy
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from etude.environments.adapters import Adapter
from etude.environments.adapters.jax_parameters import Fields, numbers_in
from etude.environments.targets import Target
from etude.errors import SettingsError, user_traceback

State = list[Any]  # the leaves of an environment's state, with each random key as its plain data


class Outcome(NamedTuple):
    observation: Any
    state: Any
    reward: Any
    terminated: Any
    truncated: Any
    info: Mapping[str, Any]


class Form(Protocol):
    """A library's way of writing one environment. It neither batches nor resets."""

    env: Any
    params: Any
    limit: int | None  # for Etude to keep
    observation_space: gymnasium.Space[Any]
    action_space: gymnasium.Space[Any]

    def reset(self, key: Any, params: Any) -> tuple[Any, Any]: ...

    def step(self, key: Any, state: Any, action: Any, params: Any) -> Outcome: ...

    def refreshed(self, params: Any, written: Collection[str]) -> Any:
        """With the fields that follow from the written ones brought up to date."""


class PlainForm:
    """The `jax` backend's."""

    def __init__(self, name: str, env: Any, limit: int | None) -> None:
        for key in ("observation_space", "action_space"):
            if not isinstance(getattr(env, key, None), gymnasium.Space):
                raise SettingsError(f"{name} must have an attribute {key} that is a Gymnasium space.")
        self._name = name
        self.env, self.params = env, getattr(env, "params", {})
        self.limit = limit or getattr(env, "max_episode_steps", None)
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def reset(self, key: Any, params: Any) -> tuple[Any, Any]:
        returned = self.env.reset(key, params)
        self._check("reset", "(observation, state)", returned, 2)
        observation, state = returned
        return observation, state

    def step(self, key: Any, state: Any, action: Any, params: Any) -> Outcome:
        returned = self.env.step(key, state, action, params)
        has_info = isinstance(returned, tuple | list) and any(isinstance(it, Mapping) for it in returned[4:5])
        form = "(observation, state, reward, terminated), and may add a dict"
        self._check("step", form, returned, 4 + has_info)
        observation, state, reward, terminated, *rest = returned
        return Outcome(observation, state, reward, terminated, False, rest[0] if rest else {})

    def refreshed(self, params: Any, written: Collection[str]) -> Any:
        return params

    def _check(self, method: str, form: str, returned: Any, count: int) -> None:
        """This runs only while JAX traces."""
        rule = f"The {method} of {self._name} must return {form}."
        if not isinstance(returned, tuple | list) or len(returned) != count:
            raise SettingsError(f"{rule} It returns {_described(returned)}.")
        if not _fits(self.observation_space, returned[0]):
            raise SettingsError(
                f"{rule} Its first value is {_described(returned[0])}, which does not fit the "
                f"observation_space, {self.observation_space}."
            )


class JaxAdapter(Adapter):
    """`begin` and `advance` are pure, and for one environment. `values` is a row of `fields.table`."""

    def __init__(self, name: str, backend: str, form: Form, targets: Sequence[Target]) -> None:
        self.backend, self.limit, self.source = backend, form.limit, form.env
        self.observation_space, self.action_space = form.observation_space, form.action_space
        self.fields = Fields(form.params, targets)
        self.found = self.fields.found
        self._name, self._form = name, form
        self.apply({it.name: it.examples()[0] for it in targets})
        with self._tracing():
            action = copy.deepcopy(self.action_space).sample()
            program, (first, it) = jax.make_jaxpr(self._first_step, return_shape=True)(self._values, action)
            self._structure = jax.tree.structure(first[1])
            # For each leaf of the state, a shape and type that hold it after a reset and after a step.
            self._likes = jax.tree.leaves(jax.tree.map(_common, first[1], it.state))
        unread = "Nothing that reset and step give depends on it. Read it from their `params` argument."
        read = dict(zip(sorted(self._values), _used_inputs(program.jaxpr), strict=False))
        self.warnings = [it.message(unread) for it in targets if not read[it.name]]

    def begin(self, seed: Any, values: Mapping[str, Any]) -> tuple[Any, State]:
        observation, state = self._form.reset(_key(seed, 0), self._params(values))
        return observation, self._flat(state)

    def advance(self, seed: Any, steps: Any, state: State, action: Any, values: Mapping[str, Any]) -> Outcome:
        """`steps` counts this one. With the episode's seed it gives the key, so that an episode repeats."""
        it = self._form.step(_key(seed, steps), self._nested(state), action, self._params(values))
        reward, terminated, truncated = (jnp.reshape(one, ()) for one in it[2:5])
        truncated = truncated.astype(bool) | (steps >= self.limit if self.limit else False)
        flags = terminated.astype(bool), truncated
        return Outcome(it.observation, self._flat(it.state), reward.astype(float), *flags, _scalars(it.info))

    def apply(self, values: Mapping[str, Any]) -> None:
        self._values = {name: rows[0] for name, rows in self.fields.table([values], 1).items()}

    def settable(self) -> dict[str, Any]:
        return dict(numbers_in(self._form.params))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed, self._steps = np.uint32((seed or 0) % 2**32), np.int32(0)
        observation, self._state = self._compiled[0](self._seed, self._values)
        return jax.device_get(observation), {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._steps += 1
        it = self._compiled[1](self._seed, self._steps, self._state, action, self._values)
        self._state = it.state
        info = {key: np.asarray(value).item() for key, value in it.info.items()}
        flags = bool(np.asarray(it.terminated)), bool(np.asarray(it.truncated))
        return jax.tree.map(np.asarray, it.observation), np.asarray(it.reward).item(), *flags, info

    def render(self) -> Any:
        if not hasattr(self._form.env, "render"):
            raise NotImplementedError
        drawn = self._form.env.render(self._nested(self._state), self._params(self._values))
        figure = drawn[0] if isinstance(drawn, tuple) else drawn  # gymnax gives Matplotlib's figure and axes
        if not hasattr(figure, "canvas"):
            return np.asarray(drawn)
        from matplotlib import pyplot

        figure.canvas.draw()
        pixels = np.array(figure.canvas.buffer_rgba())
        pyplot.close(figure)
        return pixels

    @cached_property
    def _compiled(self) -> tuple[Any, Any]:
        return jax.jit(self.begin), jax.jit(self.advance)

    def _first_step(self, values: Mapping[str, Any], action: Any) -> tuple[tuple[Any, Any], Outcome]:
        first = self._form.reset(_key(0, 0), self._params(values))
        it = self._form.step(_key(0, 1), first[1], action, self._params(values))
        for name, value in zip(it._fields[2:5], it[2:5], strict=True):
            if jnp.size(value) != 1:
                raise ValueError(f"step is for one copy, so its {name} cannot have shape {jnp.shape(value)}.")
        return first, it._replace(info=_scalars(it.info))

    def _flat(self, state: Any) -> State:
        return [
            jax.random.key_data(leaf) if _is_key(like) else jnp.asarray(leaf, like.dtype).reshape(like.shape)
            for leaf, like in zip(jax.tree.leaves(state), self._likes, strict=True)
        ]

    def _nested(self, state: State) -> Any:
        pairs = zip(state, self._likes, strict=True)
        leaves = [jax.random.wrap_key_data(leaf) if _is_key(like) else leaf for leaf, like in pairs]
        return jax.tree.unflatten(self._structure, leaves)

    def _params(self, values: Mapping[str, Any]) -> Any:
        return self._form.refreshed(self.fields.params(values), {it.target.text for it in self.found})

    @contextmanager
    def _tracing(self) -> Iterator[None]:
        try:
            yield
        except SettingsError:
            raise
        except Exception as error:
            names = ", ".join(it.target.text for it in self.found)
            hint = f" The parameters ({names}) arrive as arrays, so none can decide a shape or an `if`."
            raise SettingsError(
                f"JAX could not trace the reset and step of {self._name}. Both must be pure functions, and "
                f"give states of one structure.{hint if names else ''}\n{user_traceback(error)}"
            ) from error


def _fits(space: gymnasium.Space[Any], value: Any) -> bool:
    """Whether it has the space's parts, each with as many numbers. The values are checked later."""
    try:
        if isinstance(space, gymnasium.spaces.Dict):
            return isinstance(value, Mapping) and all(_fits(it, value[key]) for key, it in space.items())
        if isinstance(space, gymnasium.spaces.Tuple):
            return all(_fits(it, value[index]) for index, it in enumerate(space.spaces))
        return space.shape is None or jnp.asarray(value).size == math.prod(space.shape)
    except (LookupError, TypeError, ValueError):
        return False


def _described(value: Any) -> str:
    if isinstance(value, jax.Array | np.ndarray):
        return f"an array of shape {value.shape}"
    kind = f"a {type(value).__name__}"
    if isinstance(value, Mapping):
        return f"{kind} with the keys {list(value)}"
    return f"{kind} of {len(value)} values" if isinstance(value, tuple | list) else kind


def _used_inputs(program: Any) -> list[bool]:
    """Whether the outputs may depend on each."""
    used = set(map(id, program.outvars))
    for equation in reversed(program.eqns):
        if equation.effects or not used.isdisjoint(map(id, equation.outvars)):
            used.update(map(id, equation.invars))
    return [id(it) in used for it in program.invars]


def _key(seed: Any, steps: Any) -> Any:
    """Any two different keys give independent draws, so none need be derived by hashing."""
    return jax.random.wrap_key_data(jnp.array([seed, steps], jnp.uint32), impl="threefry2x32")


def _is_key(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def _common(first: Any, second: Any) -> Any:
    if math.prod(first.shape) != math.prod(second.shape):
        raise ValueError(f"A part of the state has shape {first.shape} after reset, and then {second.shape}.")
    return (
        first
        if _is_key(first)
        else jax.ShapeDtypeStruct(first.shape, jnp.promote_types(first.dtype, second.dtype))
    )


def _scalars(info: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each single number, by a key such as `a/b`. A rollout of the larger arrays might not fit in memory."""
    found: dict[str, Any] = {}
    for key, value in info.items():
        if isinstance(value, Mapping):
            found |= _scalars(value, f"{prefix}{key}/")
        elif isinstance(value, int | float | np.number | jax.Array) and jnp.size(value) == 1:
            found[f"{prefix}{key}"] = jnp.reshape(value, ())
    return found
