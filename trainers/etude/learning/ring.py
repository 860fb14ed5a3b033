"""Columns that hold the newest rows of a table whose ids count up for ever."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from etude.core.spaces import Array

_BYTES_PER_BLOCK = 64 * 2**20

Layout = Mapping[str, tuple[tuple[int, ...], str]]  # each column's shape and type


class Ring:
    """Row `id` lies in slot `id % size`. Memory is only taken up as slots are first written."""

    def __init__(self, layout: Layout, size: int) -> None:
        self.size = size
        self.columns = {name: np.zeros((size, *shape), dtype) for name, (shape, dtype) in layout.items()}
        self._layout = layout

    def write(self, first: int, columns: Iterable[Array]) -> None:
        start = first % self.size
        room = self.size - start
        for column, values in zip(self.columns.values(), columns, strict=True):
            if len(values) <= room:
                column[start : start + len(values)] = values
            else:
                column[start:], column[: len(values) - room] = values[:room], values[room:]

    def blocks(self, first: int, stop: int) -> list[dict[str, Array]]:
        """These rows, oldest first, as views of bounded size."""
        row_bytes = sum(math.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in self._layout.values())
        blocks = []
        while first < stop:
            start = first % self.size
            length = min(stop - first, self.size - start, _BYTES_PER_BLOCK // row_bytes + 1)
            blocks.append({name: column[start : start + length] for name, column in self.columns.items()})
            first += length
        return blocks

    def fill(self, first: int, blocks: list[dict[str, Array]]) -> None:
        """Write what `blocks` gave, emptying the list on the way, since it may be as large as the ring."""
        while blocks:
            block = blocks.pop(0)
            self.write(first, [block[name] for name in self.columns])
            first += rows_in([block])


def rows_in(blocks: Iterable[Mapping[str, Array]]) -> int:
    return sum(len(next(iter(block.values()))) for block in blocks)
