"""A game that does all that the protocol allows, writes down every step, and can be made to fail."""

import os
import signal
import time

import numpy as np

from tests.support.unity.academy import Agent, Game, vector


class Clerk(Agent):
    """It observes which step of which episode this is, and each reward says which step earned it."""

    behavior, continuous, branches = "Clerk", 1, (3, 2)

    def begin(self):
        own = self.academy.random
        self.episode, self.steps, self.length = self.academy.new_id(), 0, own.randint(1, 6)
        self.level, self.is_acting = self.academy.parameter("level", 0), False

    def observe(self):
        own, self.forbidden = self.academy.random, []
        if self.branches and own.random() < 0.5:
            self.forbidden = [it == self.steps % 3 for it in range(3)] + [False] * (sum(self.branches) - 3)
        return [
            vector([self.episode, self.steps, self.academy.welcome.seed]),
            vector([self.group, self.level]),
        ]

    def act(self, continuous, discrete):
        seed, self.is_acting = self.academy.welcome.seed, True
        self.academy.note("step", step=[self.episode, self.steps, seed], action=[*continuous, *discrete])
        self.steps += 1

    def frame(self):
        """Its reward comes a frame or more before its next message."""
        if self.is_acting:
            self.reward, self.is_acting = self.reward + self.steps, False
            if self.steps == self.length:
                self.end(timed_out=self.length % 2 == 0)


class Ledger(Game):
    """`arrivals` holds [frame, behavior, team, group] for agents that come later than the first `agents`.

    `leavers` holds [frame, place among the agents, whether it says that it is done].

    With `churn`, agents decide at their own times and change their ids. Without, rollouts have one shape,
    so that tests share their compiled code.
    """

    def __init__(
        self,
        academy,
        agents=4,
        arrivals=(),
        leavers=(),
        fault=None,
        at=0,
        seeds=None,
        churn=False,
        **attributes,
    ):
        self.kind = type("Clerk", (Clerk,), attributes)
        super().__init__(academy, [self.kind(academy) for _ in range(agents)])
        self.leavers = leavers
        self.arrivals, self.churn, self.frames = arrivals, churn, 0
        self.fault, self.at = fault if seeds is None or academy.welcome.seed in seeds else None, at

    def deciding(self):
        own = self.academy.random
        chosen = [it for it in self.agents if not (self.churn and self.frames) or own.random() < 0.6]
        return own.sample(chosen, len(chosen))

    def frame(self):
        academy, self.frames = self.academy, self.frames + 1
        for agent in self.agents:
            agent.frame()
        for _, behavior, team, group in (it for it in self.arrivals if it[0] == self.frames):
            self.agents.append(agent := self.kind(academy, team, group))
            agent.behavior = behavior
            agent.begin()
        for _, number, says_so in (it for it in self.leavers if it[0] == self.frames):
            agent = self.agents.pop(number)
            if says_so:
                agent.end()
        if self.churn and self.agents and academy.random.random() < 0.1:  # disabled, and enabled again
            agent = academy.random.choice(self.agents)
            agent.end()
            agent.id = academy.new_id()
        academy.side_channel(bytes(16), b"for someone else")
        for aggregation, name in enumerate(("mean", "latest", "sum", "histogram")):
            academy.stat(f"Ledger/{name}", self.frames if name == "latest" else 2, aggregation)

    def spoil(self, message):
        if self.fault and self.academy.exchanges >= self.at:
            infos = next(iter(message.output.agents.by_brain.values())).infos
            if (data := getattr(self, f"_{self.fault}")(message, infos)) is not None:
                return data
        return super().spoil(message)

    def _crash(self, message, infos):
        self.academy.log.write("The last line of the log\n")
        self.academy.log.flush()
        os.kill(os.getpid(), signal.SIGKILL)

    def _hang(self, message, infos):
        self.academy.note("hanging")
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)

    def _quit(self, message, infos):
        self.academy.quit()

    def _exit(self, message, infos):
        os._exit(0)

    def _garbage(self, message, infos):
        return b"\xff" * 99

    def _large(self, message, infos):
        self.academy.side_channel(bytes(16), bytes(5 * 2**20))
        self.fault = None

    def _nan(self, message, infos):
        for info in infos:
            info.observations[0].floats.values[0] = np.nan

    def _reward(self, message, infos):
        for info in infos:
            info.reward = np.inf

    def _short(self, message, infos):
        for info in infos:
            del info.observations[0].floats.values[0]

    def _mask(self, message, infos):
        for info in infos:
            info.forbidden[:] = [True] * 5

    def _frames(self, message, infos):
        message.output.agents.side_channel = bytes(16) + b"\xff\xff\xff\x7f"
