"""Catching a stop rule or a metric that waits for a key which results do not have."""

import logging
from collections.abc import Mapping
from typing import Any

from etude.errors import SettingsError
from etude.text.messages import did_you_mean

log = logging.getLogger(__name__)


class AwaitedKeys:
    def __init__(self, keys: Mapping[str, str], evaluates: bool, has_stats: bool = False) -> None:
        """`keys` maps each result key to the setting that names it."""
        self._unseen = dict(keys)
        self._evaluates = evaluates
        self._has_stats = has_stats

    def refuse_impossible(self, known: set[str], callbacks_add_keys: bool) -> None:
        """Before training, when the keys of `info` and of callbacks cannot be known."""
        open_ended: tuple[str, ...] = ("info/", "stats/") if self._has_stats else ("info/",)
        if self._evaluates:
            open_ended += tuple(f"evaluation/{prefix}" for prefix in open_ended)
        self._unseen = {key: setting for key, setting in self._unseen.items() if key not in known}
        for key, setting in self._unseen.items():
            if not (key.startswith(open_ended) or callbacks_add_keys):
                hint = did_you_mean(key, known)
                if key.startswith("evaluation/") and not self._evaluates:
                    hint = " Add an `evaluation` section."
                raise SettingsError(f"{setting}: no result will have the key {key!r}.{hint}")

    def warn_of_missing(self, row: Mapping[str, Any]) -> None:
        """Once, at the first result that could have had the key."""
        for key, setting in list(self._unseen.items()):
            if key.startswith("info/") and not row.get("episodes_this_iter"):
                continue
            if key.startswith("evaluation/") and self._evaluates and "evaluation/episode_len_mean" not in row:
                continue
            del self._unseen[key]
            if key not in row:
                message = "%s: the result has no key %r, so this has no effect until one does.%s"
                log.warning(message, setting, key, did_you_mean(key, row))
