"""Choosing a run's behaviors. In a game they follow from its agents, so the game may have to be made."""

from etude.settings import Settings, for_training
from etude.settings.unity import is_unity


def cast_behaviors(settings: Settings, behavior: str | None = None) -> Settings:
    """As `for_training`, which is told a game's agents wherever they can make a difference."""
    own = settings.env_settings
    is_code = own.backend == "auto" and ":" in (own.env or "") and not is_unity(settings)
    may_be_a_game = own.backend == "pettingzoo" or is_code
    if behavior or not (own.env and may_be_a_game) or (len(settings.behaviors) == 1 and not own.agents):
        return for_training(settings, behavior)

    # These are slow to import, and a mistake in the settings need not wait for them.
    from etude.environments.making import EnvConfig
    from etude.environments.probing import possible_agents
    from etude.training.threads import in_case_jax_starts

    with in_case_jax_starts(settings):
        agents = possible_agents(EnvConfig.of(settings))
    return for_training(settings, None, agents)
