"""The files of users' own code that settings name."""

from collections.abc import Callable

from etude.settings.schema import Reference, Settings


def code_files(settings: Settings) -> list[str]:
    own, evaluated = settings.env_settings, settings.evaluation.wrappers if settings.evaluation else None
    names = [own.env or "", *(it.name for it in (*own.wrappers, *settings.callbacks, *(evaluated or ())))]
    return [source for name in names if (source := name.rpartition(":")[0]).endswith(".py")]


def with_code(settings: Settings, replace: Callable[[str], str]) -> Settings:
    """The settings with each of those files replaced."""

    def name(reference: str) -> str:
        source, _, attribute = reference.rpartition(":")
        return f"{replace(source)}:{attribute}" if source.endswith(".py") else reference

    def each(references: tuple[Reference, ...] | None) -> tuple[Reference, ...] | None:
        return references and tuple(it.model_copy(update={"name": name(it.name)}) for it in references)

    own, evaluation = settings.env_settings, settings.evaluation
    return settings.model_copy(
        update={
            "env_settings": own.model_copy(
                update={"env": own.env and name(own.env), "wrappers": each(own.wrappers)}
            ),
            "evaluation": evaluation
            and evaluation.model_copy(update={"wrappers": each(evaluation.wrappers)}),
            "callbacks": each(settings.callbacks),
        }
    )
