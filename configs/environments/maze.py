"""A task whose only reward is too far away to find by chance."""

import gymnasium as gym

PLAN = """\
S..#...
...#.#.
##.#.#.
...#.#.
.###.#.
.....#.
...#.#G""".splitlines()
SIDE = len(PLAN)
MOVES = (-1, 0), (0, 1), (1, 0), (0, -1)


class Maze(gym.Env):
    """Walk from S to G, 26 steps at best, for a reward of 1. The observation is the number of the cell."""

    def __init__(self, time_limit=50):
        self.time_limit = time_limit
        self.observation_space = gym.spaces.Discrete(SIDE * SIDE)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.column = self.time = 0
        self.visited = {0}
        return 0, {}

    def step(self, action):
        row, column = self.row + MOVES[action][0], self.column + MOVES[action][1]
        if 0 <= row < SIDE and 0 <= column < SIDE and PLAN[row][column] != "#":
            self.row, self.column = row, column
        self.time += 1
        cell, arrived = self.row * SIDE + self.column, PLAN[self.row][self.column] == "G"
        self.visited.add(cell)
        return (
            cell,
            float(arrived),
            arrived,
            self.time == self.time_limit,
            {"cells_visited": len(self.visited)},
        )
