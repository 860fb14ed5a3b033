"""Random streams, each named by (seed, purpose, index, number).

No stream depends on how far another has been read, so none has state to save, and neither workers nor
evaluations can change what is learned.
"""

import hashlib

import numpy as np


def _bits(seed: int, purpose: str, index: int, number: int) -> int:
    name = f"{seed}/{index}/{number}/{purpose}".encode()
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())


def reset_seed(seed: int, purpose: str, env_index: int, episode_number: int) -> int:
    """A seed for `env.reset`: 31 bits, since simulators hand it to C as an int."""
    return _bits(seed, purpose, env_index, episode_number) >> 33


def uniform(seed: int, purpose: str, index: int, number: int) -> float:
    """One draw from the open interval (0, 1)."""
    return ((_bits(seed, purpose, index, number) >> 12) + 0.5) / 2**52


class Stream:
    """Generators for one purpose. Moving a counter-based generator is far cheaper than seeding a new one."""

    def __init__(self, seed: int, purpose: str, index: int = 0) -> None:
        self._philox = np.random.Philox(key=_bits(seed, purpose, index, 0))
        self._start = self._philox.state
        self._generator = np.random.Generator(self._philox)

    def at(self, number: int) -> np.random.Generator:
        """The generator for `number`, valid until the next call."""
        self._start["state"]["counter"][-1] = number
        self._philox.state = self._start
        return self._generator


def behavior_seed(seed: int, behavior: str, behaviors: int) -> int:
    """Of several behaviors each has its own, or equal networks would start equal."""
    return seed if behaviors == 1 else reset_seed(seed, f"behavior/{behavior}", 0, 0)
