"""A stand-in for a Unity player: the side of the protocol that ML-Agents' C# speaks.

It is as strict as that is, and stricter where a mistake of the trainer would pass there in silence.
"""

import io
import json
import random
import struct
import uuid
from pathlib import Path

import grpc
import numpy as np
from PIL import Image

from etude.environments.unity.protocol import Message

PARAMETERS = uuid.UUID("534c891e-810f-11ea-a9d0-822485860400").bytes_le
ENGINE = uuid.UUID("e951342c-4f7e-11ea-b238-784f4387d1f7").bytes_le
STATS = uuid.UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520").bytes_le


class Closed(Exception):
    pass


def vector(values):
    return {"shape": [len(values)], "axes": [1], "floats": {"values": values}}


def entities(rows, most):
    padded = np.zeros((most, len(rows[0])))
    padded[: len(rows)] = rows
    return {"shape": padded.shape, "axes": [4, 1], "floats": {"values": padded.ravel().tolist()}}


def camera(planes, channels_last=False, compressed=True, gray=False):
    """`planes` are bytes, [channels, height, width]. With `gray`, each fills a whole RGB picture."""
    image = np.moveaxis(planes, 0, -1) if channels_last else planes
    sensor = {"shape": image.shape, "axes": [2, 2, 1] if channels_last else [1, 2, 2]}
    if not compressed:
        return sensor | {"floats": {"values": (image.ravel() / 255).tolist()}}
    mapping = np.repeat(range(len(planes)), 3 if gray else 1).tolist()
    mapping += [-1] * (-len(mapping) % 3)
    pngs = io.BytesIO()
    for start in range(0, len(mapping), 3):
        picture = np.dstack([planes[it] if it >= 0 else 0 * planes[0] for it in mapping[start : start + 3]])
        Image.fromarray(picture).save(one := io.BytesIO(), "PNG", compress_level=1)
        pngs.write(one.getvalue())
    return sensor | {"compression": 1, "pngs": pngs.getvalue(), "channel_mapping": mapping}


class Agent:
    behavior, continuous, branches = "Agent", 0, ()

    def __init__(self, academy, team=0, group=0):
        self.academy, self.team, self.group = academy, team, group
        self.id = academy.new_id()
        self.reward = self.group_reward = 0.0
        self.forbidden = []

    def begin(self):
        """An episode."""

    def observe(self):
        raise NotImplementedError

    def act(self, continuous, discrete):
        raise NotImplementedError

    def end(self, timed_out=False):
        self.academy.report(self, done=True, timed_out=timed_out)
        self.begin()


class Game:
    """By default, every agent decides at every frame."""

    def __init__(self, academy, agents):
        self.academy, self.agents = academy, agents

    def reset(self):
        for agent in self.agents:
            agent.reward = agent.group_reward = 0.0
            agent.begin()

    def deciding(self):
        return self.agents

    def frame(self):
        """After the actions."""

    def spoil(self, message):
        """The bytes to send."""
        return message.SerializeToString()


class Academy:
    def __init__(self, port, journal=None, api="1.5.0", package="3.0.0"):
        self.random = random.Random()
        self.api, self.package = api, package
        self.exchanges = 0
        self.welcome = None
        self._journal = journal and Path(journal).open("a", buffering=1)  # noqa: SIM115
        self._channel = grpc.insecure_channel(f"localhost:{port}", [("grpc.enable_http_proxy", 0)])
        self._call = self._channel.unary_unary("/communicator_objects.UnityToExternalProto/Exchange")
        self._ids = iter(range(10**9))
        self._parameters, self._known, self._frames = {}, set(), b""
        self._message, self._waiting = self._blank(), {}

    def new_id(self):
        return next(self._ids)

    def note(self, event, **details):
        if self._journal:
            self._journal.write(json.dumps({"event": event, **details}) + "\n")

    def parameter(self, key, default):
        return self._parameters[key]() if key in self._parameters else default

    def stat(self, name, value, aggregation=0):
        self.side_channel(
            STATS, struct.pack("<i", len(name)) + name.encode() + struct.pack("<fi", value, aggregation)
        )

    def side_channel(self, channel, payload):
        self._frames += channel + struct.pack("<i", len(payload)) + payload

    def report(self, agent, done=False, timed_out=False):
        name, output = f"{agent.behavior}?team={agent.team}", self._message.output
        if name not in self._known:
            self._known.add(name)
            if self.api < "1.3":
                sizes = [agent.continuous] if agent.continuous else agent.branches
                output.introduction.brains.add(
                    name=name, old_sizes=sizes, old_is_continuous=not agent.branches
                )
            else:
                spec = {
                    "continuous": agent.continuous,
                    "branch_count": len(agent.branches),
                    "branches": agent.branches,
                }
                output.introduction.brains.add(name=name, actions=spec)
        output.agents.by_brain[name].infos.add(
            id=agent.id,
            reward=agent.reward,
            group=agent.group,
            group_reward=agent.group_reward,
            done=done,
            timed_out=timed_out,
            observations=agent.observe(),
            forbidden=agent.forbidden,
        )
        agent.reward = agent.group_reward = 0.0
        if not done:
            self._waiting.setdefault(name, []).append(agent)

    def play(self, make_game):
        try:
            introduction = {
                "api_version": self.api,
                "package_version": self.package,
                "capabilities": {"base": True},
            }
            first = Message(header={"status": 200}, output={"introduction": introduction})
            self.welcome = welcome = self._exchange(first.SerializeToString()).input.welcome
            assert welcome.HasField("capabilities") and welcome.num_areas >= 1
            self.note("welcome", seed=welcome.seed, num_areas=welcome.num_areas, api=welcome.api_version)
            self.random.seed(welcome.seed)
            game = make_game(self)
            self._obey(game, self._exchange(self._blank().SerializeToString()).input.orders)
            while True:
                for agent in game.deciding():
                    self.report(agent)
                if self._message.HasField("output"):
                    self._message.output.agents.side_channel, self._frames = self._frames, b""
                    self.exchanges += 1
                    self._obey(game, self._exchange(game.spoil(self._message)).input.orders)
                else:
                    game.frame()
        except Closed:
            self.note("closed", exchanges=self.exchanges)
        except grpc.RpcError:
            self.note("cut off")

    def quit(self):
        self._exchange(Message(header={"status": 400}).SerializeToString())

    def _blank(self):
        return Message(header={"status": 200})

    def _exchange(self, data):
        reply = Message.FromString(self._call(data))
        if reply.header.status != 200:
            raise Closed
        return reply

    def _obey(self, game, orders):
        waiting, self._message, self._waiting = self._waiting, self._blank(), {}
        self._read_frames(orders.side_channel)
        if orders.command == 1:
            self.note("reset")
            game.reset()
            return
        assert set(orders.by_brain) <= self._known
        for name, agents in waiting.items():
            for agent, action in zip(agents, orders.by_brain[name].actions, strict=True):
                continuous, discrete = action.continuous[:], action.discrete[:]
                if self.api < "1.3":
                    continuous, discrete = (
                        action.old_values[: agent.continuous],
                        action.old_values[agent.continuous :],
                    )
                assert len(continuous) == agent.continuous and all(-1 <= it <= 1 for it in continuous)
                start = 0
                for choice, size in zip(discrete, agent.branches, strict=True):
                    assert 0 <= choice < size and not (
                        agent.forbidden and agent.forbidden[start + int(choice)]
                    )
                    start += size
                agent.act(continuous, discrete)
        game.frame()

    def _read_frames(self, data):
        while data:
            (size,) = struct.unpack_from("<i", data, 16)
            channel, payload, data = data[:16], data[20 : 20 + size], data[20 + size :]
            if channel == ENGINE:
                (kind,) = struct.unpack_from("<i", payload)
                self.note(
                    "engine",
                    kind=kind,
                    values=struct.unpack({0: "<ii", 2: "<f"}.get(kind, "<i"), payload[4:]),
                )
            elif channel == PARAMETERS:
                (length,) = struct.unpack_from("<i", payload)
                self._set(payload[4 : 4 + length].decode("ascii"), payload[4 + length :])

    def _set(self, key, data):
        if struct.unpack_from("<i", data) == (0,):
            (value,) = struct.unpack("<f", data[4:])
            self._parameters[key] = lambda: value
            self.note("parameter", key=key, value=value, exchanges=self.exchanges)
            return
        seed, kind = struct.unpack_from("<ii", data, 4)
        count = struct.unpack_from("<i", data, 12)[0] if kind == 2 else 2
        numbers, own = struct.unpack(f"<{count}f", data[16 if kind == 2 else 12 :]), random.Random(seed)
        pairs = list(zip(numbers[::2], numbers[1::2], strict=True))
        self._parameters[key] = lambda: (own.gauss if kind == 1 else own.uniform)(*own.choice(pairs))
        self.note("parameter", key=key, sampler=kind, numbers=numbers, seed=seed, exchanges=self.exchanges)
