"""Games by their ids in PettingZoo's registry."""

import pkgutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from etude.errors import SettingsError
from etude.host.imports import import_extra
from etude.text.messages import did_you_mean


def registered_game(game_id: str) -> tuple[Callable[..., Any], Callable[..., Any], dict[str, Any]]:
    """What makes the game, what that calls, and the registry's arguments. A parallel form steps faster."""
    pettingzoo = import_extra("pettingzoo", "pettingzoo", "The pettingzoo backend")
    for form in ("parallel", "aec"):
        with suppress(pettingzoo.env_registry.exceptions.PettingZooRegistryError):
            spec = pettingzoo.spec(form, game_id)
            break
    else:
        hint = did_you_mean(game_id, [*pettingzoo.parallel_registry, *pettingzoo.aec_registry])
        raise SettingsError(
            f"PettingZoo has no game {game_id!r}.{hint} If a module registers it, name that too, "
            "as in mpe2:mpe/simple_spread_v4."
        )
    try:
        factory = spec.entry_point if callable(spec.entry_point) else pkgutil.resolve_name(spec.entry_point)
    except ImportError as error:
        advice = f'pip install "pettingzoo[{spec.namespace}]"'
        raise SettingsError(f"Importing {game_id} failed: {error}. It may need `{advice}`.") from error
    return partial(pettingzoo.make, form, spec), factory, spec.kwargs
