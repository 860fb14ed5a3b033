"""The behaviors that a starter config proposes for a game's agents."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from etude.environments.games import Agent, SpacePair
from etude.settings.roster import Roster, stem


class FirstCast(NamedTuple):
    behaviors: dict[str, list[Agent]]
    self_play: bool = False

    @property
    def agents(self) -> dict[str, str]:
        """For `env_settings.agents`: empty if every agent finds its behavior by name."""
        wanted = {agent: name for name, own in self.behaviors.items() for agent in own}
        if all(Roster().behavior_of(agent, self.behaviors) == name for agent, name in wanted.items()):
            return {}
        return {str(agent): name for agent, name in wanted.items()}


def first_cast(spaces: Mapping[Agent, SpacePair], is_turn_based: bool) -> FirstCast:
    """Agents are of one kind if their spaces are, unless names such as `red_0` and `blue_0` part them.

    Two who take turns are taken for rivals, and can share a policy whatever their names.
    """
    is_duel = is_turn_based and len(spaces) == 2
    marks = {
        agent: (None if is_duel or stem(agent) == str(agent) else stem(agent), own)
        for agent, own in spaces.items()
    }
    kinds: dict[Agent, list[Agent]] = {}  # by their first agent, as spaces cannot be hashed
    for agent, mark in marks.items():
        kinds.setdefault(next(it for it in marks if marks[it] == mark), []).append(agent)
    if len(kinds) == 1:
        stems = set(map(stem, spaces))
        return FirstCast({stems.pop() if len(stems) == 1 else "player": list(spaces)}, is_duel)
    uses = Counter(map(stem, kinds))
    names = [stem(first) if uses[stem(first)] == 1 else str(first) for first in kinds]
    return FirstCast(dict(zip(names, kinds.values(), strict=True)), is_duel)
