"""Where a run's time goes, as a tree."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter
from typing import Any


class Timers:
    """Totals by path, such as `sample/environment`. The root is the wall clock, resumes included."""

    def __init__(self) -> None:
        self._started = perf_counter()
        self._earlier = 0.0
        self._starts = 1
        self._totals: dict[str, tuple[float, int]] = {}

    @property
    def elapsed(self) -> float:
        return self._earlier + perf_counter() - self._started

    def total(self, path: str) -> float:
        return self._totals.get(path, (0.0, 0))[0]

    def add(self, path: str, seconds: float, count: int = 1) -> None:
        before, calls = self._totals.get(path, (0.0, 0))
        self._totals[path] = before + seconds, calls + count

    def add_untimed(self, path: str) -> None:
        """Count all the time since this start, none of which has been counted."""
        self.add(path, perf_counter() - self._started)

    @contextmanager
    def timing(self, path: str) -> Iterator[None]:
        started = perf_counter()
        try:
            yield
        finally:
            self.add(path, perf_counter() - started)

    def tree(self) -> dict[str, Any]:
        """ML-Agents' format: each node's `total` is its `self` plus its children's totals."""
        totals = dict(self._totals)  # a display may ask from another thread

        def node(name: str, prefix: str, total: float, count: int) -> dict[str, Any]:
            below = {
                path.removeprefix(prefix): timer for path, timer in totals.items() if path.startswith(prefix)
            }
            children = {
                key: node(key, f"{prefix}{key}/", *timer) for key, timer in below.items() if "/" not in key
            }
            own = total - sum(child["total"] for child in children.values())
            return {"name": name, "total": total, "count": count, "self": own, "children": children}

        return node("root", "", self.elapsed, self._starts)

    def continue_from(self, tree: Mapping[str, Any], prefix: str = "") -> None:
        if not prefix:
            self._earlier, self._starts = tree["total"], tree["count"] + 1
        for name, child in tree["children"].items():
            self.add(prefix + name, child["total"], child["count"])
            self.continue_from(child, f"{prefix}{name}/")
