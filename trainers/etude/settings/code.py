"""The files of users' own code that settings name, and the folders that it is imported from."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from etude.settings.behavior import BehaviorSettings, NetworkSettings
from etude.settings.references import Reference
from etude.settings.schema import ENV_KEYS, Settings
from etude.settings.tree import Place, Text, Tree, section
from etude.settings.values import absolute


def with_import_paths(settings: Settings, tree: Tree, files: Sequence[Place]) -> Settings:
    """Record where the user's code is found, so that the saved settings work from any folder.

    `files` end with the config. Those that name code come first, led by the one with the environment.
    """
    as_environments = [] if settings.env_settings.env else list(settings.behaviors)
    names_code = any(":" in name for name in (*_names(settings), *as_environments))
    if settings.import_paths or not names_code:
        return settings
    env_settings, sources = section(tree.get("env_settings")), {file.source for file in files}
    env = [*map(env_settings.get, ENV_KEYS), *section(tree.get("behaviors"))]
    naming = [text.place.folder for text in _references([env, tree]) if text.place.source in sources]
    folders = [*dict.fromkeys(naming), files[-1].folder, Path()]
    paths = dict.fromkeys(absolute(str(folder.absolute()), None) for folder in folders)
    return settings.model_copy(update={"import_paths": tuple(paths)})


def _references(node: object) -> Iterator[Text]:
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _references(child)
    elif isinstance(node, Text) and ":" in node and node.rpartition(":")[2][:1].isidentifier():
        yield node


def code_files(settings: Settings) -> list[str]:
    return [source for name in _names(settings) if (source := name.rpartition(":")[0]).endswith(".py")]


def with_code(settings: Settings, replace: Callable[[str], str]) -> Settings:
    """The settings with each of those files replaced."""
    return _renamed(settings, partial(with_file, replace=replace))


def with_file(reference: str, replace: Callable[[str], str]) -> str:
    source, _, attribute = reference.rpartition(":")
    return f"{replace(source)}:{attribute}" if source.endswith(".py") else reference


def _names(settings: Settings) -> list[str]:
    names = []

    def note(name: str) -> str:
        names.append(name)
        return name

    _renamed(settings, note)
    return names


def _renamed(settings: Settings, name: Callable[[str], str]) -> Settings:
    """Visit each setting that may name code. This is the only list of them."""

    def network(own: NetworkSettings) -> NetworkSettings:
        encoder = own.encoder and own.encoder.model_copy(update={"name": name(own.encoder.name)})
        return own.model_copy(update={"encoder": encoder})

    def behavior(own: BehaviorSettings) -> BehaviorSettings:
        signals = {
            key: it.model_copy(update={"network_settings": network(it.network_settings)})
            for key, it in own.reward_signals
            if it
        }
        return own.model_copy(
            update={
                "policy": own.policy and name(own.policy),
                "trainer_type": name(own.trainer_type),
                "network_settings": network(own.network_settings),
                "reward_signals": own.reward_signals.model_copy(update=signals),
            }
        )

    def each(references: tuple[Reference, ...] | None) -> tuple[Reference, ...] | None:
        return references and tuple(it.model_copy(update={"name": name(it.name)}) for it in references)

    own, evaluation = settings.env_settings, settings.evaluation
    return settings.model_copy(
        update={
            "env_settings": own.model_copy(
                update={"env": own.env and name(own.env), "wrappers": each(own.wrappers)}
            ),
            "evaluation": evaluation
            and evaluation.model_copy(
                update={
                    "wrappers": each(evaluation.wrappers),
                    "opponent": evaluation.opponent and name(evaluation.opponent),
                }
            ),
            "default_settings": settings.default_settings and behavior(settings.default_settings),
            "behaviors": {key: behavior(it) for key, it in settings.behaviors.items()},
            "callbacks": each(settings.callbacks),
        }
    )
