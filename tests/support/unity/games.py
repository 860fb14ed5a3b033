"""Small games with the behaviors, sensors and actions of ML-Agents' examples, and known best scores."""

import numpy as np

from tests.support.unity.academy import Agent, Game, camera, entities, vector


class Ball(Agent):
    """It rolls away from the middle, and earns 0.1 for each of at most 40 steps that it stays on."""

    behavior, continuous = "3DBall", 2

    def begin(self):
        self.place = [self.academy.random.uniform(-0.3, 0.3) for _ in range(2)]
        self.mass, self.scale = self.academy.parameter("mass", 1), self.academy.parameter("scale", 1)
        self.steps = 0

    def observe(self):
        return [vector([*self.place, self.mass, self.scale, 0, 0, 0, 0])]

    def act(self, continuous, discrete):
        push = 0.3 / (1 + 0.02 * self.mass)
        self.place = [1.15 * it + push * tilt for it, tilt in zip(self.place, continuous, strict=True)]
        self.steps += 1
        if max(map(abs, self.place)) > 1:
            self.end()
            return
        self.reward += 0.1
        if self.steps == 40:
            self.end(timed_out=True)


class VisualBall(Ball):
    """Seen only in two stacked gray frames."""

    behavior, side, options = "Visual3DBall", 84, {}

    def begin(self):
        super().begin()
        self.before = np.zeros((self.side, self.side), np.uint8)

    def observe(self):
        frame, size = np.zeros_like(self.before), self.side // 6
        row, column = (round((min(max(it, -1), 1) + 1) / 2 * (self.side - size)) for it in self.place)
        frame[row : row + size, column : column + size] = 255
        planes, self.before = np.stack([self.before, frame]), frame
        return [camera(planes, gray=True, **self.options)]


class Jumper(Agent):
    """It earns 1 for a jump after as many crouches in a row as the wall is high."""

    branches, big_share = (3, 3, 3, 2), 0.5

    def begin(self):
        is_big = self.academy.random.random() < self.big_share
        self.behavior = "BigWallJump" if is_big else "SmallWallJump"
        self.height = self.academy.parameter(
            *(("big_wall_height", 8) if is_big else ("small_wall_height", 4))
        )
        self.crouches = self.steps = 0

    def observe(self):
        return [vector([self.height / 4, self.crouches / 4]), vector([float(self.crouches >= self.height)])]

    def act(self, continuous, discrete):
        self.steps += 1
        if discrete[0] == 2:
            self.reward += self.crouches >= self.height
            self.end()
            return
        self.crouches = self.crouches + 1 if discrete[0] == 1 else 0
        if self.steps == 12:
            self.end(timed_out=True)


class Walker(Agent):
    """It sees a sign at its first step only, and earns 1 for naming it at its fifth."""

    behavior, branches = "Hallway", (5,)

    def begin(self):
        self.sign, self.steps = self.academy.random.randrange(2), 0

    def observe(self):
        return [
            vector([float(self.steps == 0 and self.sign == it) for it in range(2)]),
            vector([self.steps / 4]),
        ]

    def act(self, continuous, discrete):
        self.steps += 1
        if self.steps == 5:
            self.reward += discrete[0] == self.sign
            self.end()


class Sorter(Agent):
    """It earns 1 for naming the colour of the lowest of its tiles."""

    behavior, branches = "Sorter", (3, 3, 3)

    def begin(self):
        own = self.academy.random
        numbers = own.sample(range(8), round(self.academy.parameter("num_tiles", 2)) % 9 or 8)
        self.tiles = [(number, own.randrange(3)) for number in numbers]

    def observe(self):
        rows = [[*np.eye(8)[number], *np.eye(3)[colour]] for number, colour in self.tiles]
        return [entities(rows, 20), vector([len(self.tiles) / 8])]

    def act(self, continuous, discrete):
        self.reward += discrete[0] == min(self.tiles)[1]
        self.end()


class Kicker(Agent):
    behavior, branches = "SoccerTwos", (3, 3, 3)

    def begin(self):
        self.ball = self.academy.random.randrange(3)

    def observe(self):
        return [vector([float(self.ball == it) for it in range(3)])]

    def act(self, continuous, discrete):
        self.has_kicked = discrete[0] == self.ball
        self.begin()


class Soccer(Game):
    """A team scores when both its members kick where each sees the ball. After four turns, more goals win."""

    def __init__(self, academy, fields=4, behaviors=("SoccerTwos", "SoccerTwos")):
        self.teams = [
            [Kicker(academy, group % 2, group + 1) for _ in range(2)] for group in range(2 * fields)
        ]
        super().__init__(academy, [agent for team in self.teams for agent in team])
        for agent in self.agents:
            agent.behavior = behaviors[agent.team]

    def reset(self):
        super().reset()
        self.goals, self.turns = [0] * len(self.teams), 0

    def frame(self):
        self.turns += 1
        for number, team in enumerate(self.teams):
            self.goals[number] += all(agent.has_kicked for agent in team)
        if self.turns == 4:
            for number, team in enumerate(self.teams):
                for agent in team:
                    agent.group_reward += float(np.sign(self.goals[number] - self.goals[number ^ 1]))
                    agent.end()
            self.goals, self.turns = [0] * len(self.teams), 0


def _many(kind, count):
    def make(academy, agents=count, **attributes):
        own = type(kind.__name__, (kind,), attributes)
        return Game(academy, [own(academy) for _ in range(agents * academy.welcome.num_areas)])

    return make


GAMES = {
    "3DBall": _many(Ball, 12),
    "Visual3DBall": _many(VisualBall, 8),
    "WallJump": _many(Jumper, 24),
    "Hallway": _many(Walker, 16),
    "Sorter": _many(Sorter, 16),
    "SoccerTwos": Soccer,
}
