"""How a run starts, where a file and the flags both say."""

from collections.abc import Mapping
from typing import Any

from etude.settings.schema import START_KEYS
from etude.settings.tree import Report, Tree, is_blank, section


def settle_start(tree: Tree, overrides: Mapping[str, object], report: Report) -> Tree:
    """Drop the file's `force`, and all its other ways to start if an override chooses one."""
    chosen = {key for key in START_KEYS if _is_on(overrides.get(f"checkpoint_settings.{key}"))}
    # To a run that exists, `init_path` only says where it began; one that --resume-or-start starts needs it.
    starts_anew = chosen and not chosen & {"resume", "inference"}

    def without(keys: Any, names: tuple[str, ...]) -> Any:
        dropped = {key for key, value in section(keys).items() if key in names and _is_on(value)}
        for key in dropped:
            if key == "init_path" and "initialize_from" not in chosen:
                report.warn(
                    key, "Ignored with --force, so the weights are new. Add --initialize-from to keep it."
                )
            elif key != "force":
                report.warn(key, "Ignored, since a flag chooses how to start.")
            elif not chosen:
                report.warn(key, "In a file this has no effect: only --force replaces a run.")
        return {key: value for key, value in keys.items() if key not in dropped} if dropped else keys

    tree = dict(tree)
    if "checkpoint_settings" in tree:
        tree["checkpoint_settings"] = without(
            tree["checkpoint_settings"], START_KEYS if chosen else ("force",)
        )
    if starts_anew and "default_settings" in tree:
        tree["default_settings"] = without(tree["default_settings"], ("init_path",))
    if starts_anew and section(tree.get("behaviors")):
        tree["behaviors"] = {name: without(own, ("init_path",)) for name, own in tree["behaviors"].items()}
    return tree


def _is_on(value: object) -> bool:
    return not is_blank(value) and str(value).lower() not in ("false", "no", "off", "0")
