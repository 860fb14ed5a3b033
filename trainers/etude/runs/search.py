"""Finding runs on disk."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from etude.errors import RunStateError
from etude.runs.folder import SCHEDULE, RunFolder, is_sweep
from etude.text.messages import did_you_mean, printable


def _is_run(path: Path) -> bool:
    return RunFolder(path).is_run()


def walk_runs(root: Path, is_run: Callable[[Path], bool] = _is_run) -> Iterator[Path]:
    """The runs at or below `root`, by name. Hidden folders, such as `.trash`, are skipped."""
    seen: set[Path] = set()  # links may lead to one folder twice, or in a circle
    pending = [root]
    links: list[Path] = []
    while pending or links:
        path = pending.pop() if pending else links.pop()  # so that a run goes by its own name if it can
        try:
            if (real := path.resolve()) in seen:
                continue
            seen.add(real)
            if is_run(path):
                yield path
                continue
            for child in sorted(path.iterdir(), reverse=True):
                is_a_schedule = child.name == SCHEDULE and is_sweep(path)
                if not (child.name.startswith(".") or is_a_schedule) and child.is_dir():
                    (links if child.is_symlink() else pending).append(child)
        except OSError:
            continue  # moved by `--force` meanwhile, or someone else's


def find_run(
    run: str | os.PathLike[str],
    results_dir: str | os.PathLike[str],
    is_run: Callable[[Path], bool] = _is_run,
) -> RunFolder:
    """The run that a command's RUN argument names: a folder, else an id in `results_dir`."""
    name, root = os.fspath(run), Path(results_dir)
    places = [Path(name), root / name] if name else []
    for place in places:
        if os.path.isdir(place) and is_run(place):  # noqa: PTH112  Path.is_dir raises on a long name
            return RunFolder(place.resolve())
    known = [path.relative_to(root).as_posix() for path in walk_runs(root, is_run)]
    inside = [other for other in known if other.startswith(f"{name.rstrip('/')}/")]
    if inside:
        hint = f" It is a folder of runs: name one, such as '{inside[0]}'."
    else:
        hint = did_you_mean(name.removeprefix(f"{root}{os.sep}"), known) or " `etude runs` lists the runs."
    raise RunStateError(printable(f"There is no run '{name}', as a folder or in {root}.{hint}"))
