"""The conversation with one Unity player, in terms of agents and parameters."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from etude.core.spaces import Array
from etude.core.statistics import Stat
from etude.environments.unity.agents import News, Team, behavior_and_team
from etude.environments.unity.brains import Brain
from etude.environments.unity.channels import engine_frames, parameter_frames, stats_in
from etude.environments.unity.errors import Malformed
from etude.environments.unity.launch import Launch
from etude.environments.unity.player import UnityPlayer
from etude.environments.unity.protocol import RESET, STEP, Message, Proto
from etude.errors import TrainingError
from etude.text.messages import printable


class Report(NamedTuple):
    """What one message says of the agents of one behavior on one team."""

    name: str  # Unity's for the two
    behavior: str
    team: int
    brain: Brain
    news: News


class Session:
    """It lasts until its player is closed or lost."""

    def __init__(self, launch: Launch, number: int, seed: int, new_team: Callable[[int], Team]) -> None:
        self.player = UnityPlayer(launch)
        self.reports: list[Report] = []  # of the latest message, which waits for their actions
        self._number = number
        self._seed = seed
        self._new_team = new_team
        self._frames = engine_frames(launch.engine)  # for the next reply
        self._parameters: Mapping[str, Any] = {}
        self._introduced: dict[str, Proto] = {}
        self._brains: dict[str, tuple[str, int, Brain]] = {}
        self._teams: dict[str, Team] = {}

    def set_parameters(self, parameters: Mapping[str, Any]) -> None:
        """Only changes are sent, since Unity starts a sampler's stream again each time that it gets it."""
        changes = {key: it for key, it in parameters.items() if self._parameters.get(key) != it}
        self._frames += parameter_frames(changes, self._seed, self._number)
        self._parameters = parameters

    def reset(self) -> None:
        if not self.player.api_version:
            self._introduce(self.player.greet(self._seed))
        self.forget_agents()
        self._send(Message(), RESET)

    def step(self, actions: Callable[[Report], Array]) -> None:
        reply = Message()
        for report in self.reports:
            if report.news.deciding:
                report.brain.write(actions(report), reply.input.orders.by_brain[report.name])
        self._send(reply, STEP)

    def receive(self) -> list[Stat]:
        """Wait for the next message, which gives new `reports`."""
        self.reports = []
        output = self.player.receive()
        if output.HasField("introduction"):
            self._introduce(output.introduction)
        self.reports = list(self._reports(output.agents.by_brain))
        return list(stats_in(frames)) if (frames := output.agents.side_channel) else []

    def blamed(self, error: Malformed) -> TrainingError:
        return TrainingError(f"{self.player.label} sent {error}.")

    def forget_agents(self) -> None:
        """Each one's next decision begins an episode."""
        self._teams.clear()

    def _send(self, reply: Proto, command: int) -> None:
        orders = reply.input.orders
        orders.command, orders.side_channel, self._frames = command, self._frames, b""
        self.player.send(reply)

    def _introduce(self, introduction: Proto) -> None:
        self._introduced |= {brain.name: brain for brain in introduction.brains}

    def _reports(self, by_brain: Proto) -> Iterator[Report]:
        for name in sorted(by_brain):  # a map has no order of its own
            infos = by_brain[name].infos[:]
            if name in self._brains or not all(info.done for info in infos):  # those never decided
                try:
                    behavior, team, brain = self._brains.get(name) or self._meet(name, infos)
                    agents = self._teams.get(name) or self._teams.setdefault(name, self._new_team(team))
                    yield Report(name, behavior, team, brain, agents.hear(infos))
                except Malformed as error:
                    raise Malformed(f"{error} (behavior {printable(name)!r:.200})") from None

    def _meet(self, name: str, infos: list[Proto]) -> tuple[str, int, Brain]:
        first = next(info for info in infos if not info.done)
        if name not in self._introduced:
            raise Malformed("agents without their behavior's parameters")
        brain = Brain(self._introduced[name], first, self.player.api_version, self.player.package_version)
        return self._brains.setdefault(name, (*behavior_and_team(name), brain))
