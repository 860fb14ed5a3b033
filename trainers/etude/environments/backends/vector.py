"""Vector environments and EnvPool: one object fills all lanes, and may reset its copies itself.

Under next-step autoreset, a copy spends the tick after its episode's end on the reset. Its lane does not
decide in that tick, so no step is recorded of it.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode

from etude.core.seeding import reset_seed
from etude.core.spaces import Array, Leaf, mask_row
from etude.environments.adapters.vector import VectorAdapter
from etude.environments.adapters.vector_infos import FINAL_INFO, FINAL_OBSERVATION, column, member
from etude.environments.checks import REWARD, Fault, check_choice, store
from etude.environments.generators import seed_globals
from etude.environments.lanes import Buffers, EnvSpec, EpisodeStart, FinalInfo, Tick
from etude.environments.making import Environment
from etude.environments.privileged import parameter_row
from etude.environments.watching import blank_columns, take_watched, watch_many
from etude.errors import SettingsError, user_traceback


class VectorEnvironments:
    def __init__(self, spec: EnvSpec, count: int) -> None:
        seed_globals(reset_seed(spec.seed, "making", 0, 0))
        self.environment = Environment(spec.env_config, count)
        ((self._behavior, self._spaces),) = spec.spaces.items()
        self._all = range(count)
        self._deciding = np.ones(count, bool)
        self._own = spec.allocate(count)[self._behavior]
        if self._adapter.mode is AutoresetMode.NEXT_STEP:
            self._own = self._own._replace(deciding=self._deciding)
        self.buffers: Buffers = {self._behavior: self._own}
        self._leaves = list(zip(self._spaces.observations, self._own.observations, strict=True))
        self._watched = blank_columns(sorted(spec.watched_keys), count)
        self._shared: Mapping[str, Any] = {}  # the latest values, which decide what all copies share
        self._over: set[int] = set()
        self._returned: tuple[Any, Mapping[str, Any]] = None, {}  # by the latest step

    @property
    def _adapter(self) -> VectorAdapter:
        return cast(VectorAdapter, self.environment.adapter)

    def reset(self, starts: Mapping[int, EpisodeStart]) -> dict[int, Any]:
        """Either the copies whose episodes have just ended, or all, which then take the first seed."""
        values = {index: start.parameters for index, start in starts.items()}
        has_ended, self._over = starts.keys() <= self._over, set()
        with _naming("reset", min(starts)):
            self._shared = values[max(starts)]
            if self.environment.is_outdated_by(self._shared) and not has_ended:
                self.environment.rebuild_for(self._shared)
            self._adapter.parameters.apply(values)
            if not has_ended:
                self._store(self._all, *self._adapter.reset_all(seed=starts[0].seed))
                self._deciding[:] = True
                self._watched = blank_columns(self._watched, len(self._all))
            elif self._adapter.mode is AutoresetMode.SAME_STEP:
                self._store(self._all, *self._returned)
            elif self._adapter.mode is AutoresetMode.DISABLED:
                ended = np.isin(self._all, list(starts))
                self._store(list(starts), *self._adapter.reset_all(options={"reset_mask": ended}))
        for leaf, buffer in self._leaves:
            if leaf.kind == "parameters":
                buffer[list(starts)] = [parameter_row(leaf, own) for own in values.values()]
        return {}

    def step(self, only: Sequence[int] | None = None) -> Tick:
        assert only is None, "its copies step together"
        own, acted = self._own, self._deciding.copy()
        check_choice(self._spaces, own.actions, own.observations[-1], np.flatnonzero(acted).tolist())
        with _naming("step", 0):
            observations, rewards, terminated, truncated, info = self._adapter.step_all(
                self._spaces.batched_actions(own.actions)
            )
            self._returned = observations, info
            store(REWARD, own.rewards, self._all, self._rows(rewards, "rewards"), "reward")
            np.logical_and(self._rows(terminated, "terminated"), acted, out=own.terminated)
            np.logical_and(self._rows(truncated, "truncated"), acted, out=own.truncated)
            has_ended = own.terminated | own.truncated
            self._check_mode(np.logical_or(terminated, truncated) & ~acted, info)
            self._watch(info, acted, has_ended)
            ended = np.flatnonzero(has_ended).tolist()
            is_replaced = self._adapter.mode is AutoresetMode.SAME_STEP
            before = [(buffer, buffer[ended]) for _, buffer in self._leaves] if ended and is_replaced else []
            self._store(self._all, observations, info)
            for buffer, rows in before:
                buffer[ended] = rows
            finals = [self._final(index, is_replaced) for index in ended]
        if own.deciding is not None:
            np.logical_not(has_ended, out=self._deciding)
        self._over = set(ended)
        return Tick(finals, ended)

    def get_state(self) -> dict[str, Any]:
        """Between two ticks. Its `state` is None if the environment cannot give one."""
        with _naming("get_state", 0):
            state = self._adapter.saved()
        watched = {key: rows.copy() for key, rows in self._watched.items()}
        return {"state": state, "deciding": self._deciding.copy(), "shared": self._shared, "watched": watched}

    def set_state(self, saved: Mapping[str, Any], observations: Sequence[Array]) -> bool:
        """Just after a reset with the running episodes' parameters. Return whether they go on."""
        with _naming("set_state", 0):
            self._shared = saved["shared"]
            self._adapter.parameters.share(self._shared)
            if not self._adapter.load(saved["state"]):
                return False
        self._deciding[:] = saved["deciding"]
        self._watched |= {key: rows.copy() for key, rows in saved["watched"].items() if key in self._watched}
        for buffer, rows in zip(self._own.observations, observations, strict=True):
            buffer[:] = rows
        return True

    def close(self) -> None:
        self.environment.close()

    def _check_mode(self, still_ended: Array, info: Mapping[str, Any]) -> None:
        """An environment that resets otherwise than it declares would give false episodes."""
        if self._adapter.mode is AutoresetMode.NEXT_STEP and FINAL_OBSERVATION in info:
            raise Fault(0, "gave info['final_obs'], so its metadata['autoreset_mode'] must be SAME_STEP.")
        if still_ended.any():
            raise Fault(
                int(still_ended.argmax()),
                "was still ended after the step that should have reset it. That step must give False for "
                "terminated and truncated. If it resets only when asked, declare AutoresetMode.DISABLED.",
            )

    def _final(self, index: int, is_replaced: bool) -> FinalInfo:
        observation, info = self._adapter.last(*self._returned, index)
        if is_replaced and observation is not None:
            for leaf, buffer in self._leaves:
                if leaf.is_observed:
                    value = leaf.pick(observation)
                    store(
                        leaf, buffer, [index], [mask_row(value) if leaf.kind == "mask" else value], leaf.label
                    )
                elif leaf.kind == "mask":
                    buffer[index] = mask_row(info["action_mask"]) if "action_mask" in info else True
        elif is_replaced and not self._own.terminated[index]:
            raise Fault(index, "was truncated and reset with no info['final_obs'], whose value is needed.")
        return FinalInfo(index, self._behavior, index, info, take_watched(self._watched, index))

    def _store(self, indices: Sequence[int], observations: Any, info: Mapping[str, Any]) -> None:
        for leaf, buffer in self._leaves:
            if leaf.kind != "parameters":
                rows = self._rows(self._pick(leaf, observations, info), leaf.label)
                values = rows if isinstance(indices, range) else [member(rows, index) for index in indices]
                store(leaf, buffer, indices, values, leaf.label)

    def _pick(self, leaf: Leaf, observations: Any, info: Mapping[str, Any]) -> Any:
        if leaf.kind != "mask":
            return leaf.pick(observations)
        masks = leaf.pick(observations) if leaf.path else self._adapter.masks(info)
        if masks is None:
            return np.ones((len(self._all), leaf.size), bool)
        branches = masks if isinstance(masks, tuple) else [masks]
        return np.hstack([np.reshape(it, (len(it), -1)) for it in branches]).astype(bool)

    def _rows(self, batch: Any, label: str) -> Any:
        if np.shape(batch)[:1] != (len(self._all),):
            raise Fault(0, f"gave {label} of shape {np.shape(batch)} for its {len(self._all)} copies.")
        return batch

    def _watch(self, info: Mapping[str, Any], acted: Array, has_ended: Array) -> None:
        sources = [(info, acted)]
        if FINAL_INFO in info:
            sources = [(info, ~has_ended), (info[FINAL_INFO], has_ended)]
        for key in self._watched:
            for source, among in sources:
                watch_many(self._watched, key, *column(source, key, among))


@contextmanager
def _naming(method: str, index: int) -> Iterator[None]:
    try:
        yield
    except (Fault, SettingsError):
        raise
    except Exception as error:
        what = f"raised an exception in {method}, which serves all its copies"
        raise Fault(index, what, user_traceback(error)) from error
