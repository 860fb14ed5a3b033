"""The files that one `etude eval` is asked for: checked before any play, and written after all of it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from etude.analysis import drawing
from etude.inference.steps import Step
from etude.runs.files import write_output
from etude.scoring import figure
from etude.scoring.details import episode_rows, step_row
from etude.scoring.grid import Grid
from etude.scoring.places import check_suffix
from etude.scoring.playing import Match
from etude.scoring.recording import Recording
from etude.scoring.row_file import FORMATS, RowFile
from etude.scoring.score import Score
from etude.scoring.table import Table
from etude.scoring.video import prepare_filming

_TABLES: dict[str, Callable[[Table], bytes]] = {".csv": Table.csv, ".md": Table.markdown}


class Paths(NamedTuple):
    table: Path | None  # or a figure
    episodes: Path | None
    trace: Path | None
    video: Path | None

    def check_formats(self, grid: Grid) -> None:
        """Call this before any environment is imported."""
        if self.table:
            check_suffix(self.table, [*_TABLES, *drawing.FORMATS])
            if self.table.suffix.lower() in drawing.FORMATS:
                figure.check_figure(self.table, grid)
        for path in filter(None, (self.episodes, self.trace)):
            check_suffix(path, FORMATS)
        if self.video:
            prepare_filming(self.video)


class Files(NamedTuple):
    table: Path | None
    episodes: RowFile | None
    trace: RowFile | None
    recording: Recording | None
    compares: bool

    def add_step(self, match: Match, step: Step) -> None:
        if self.trace:
            self.trace.add(step_row(match, step, self.compares))
        if self.recording:
            self.recording.add(step)

    def add_score(self, score: Score) -> None:
        if self.episodes:
            for row in episode_rows(score):
                self.episodes.add(row)

    def save(self, table: Table) -> None:
        """If one of them cannot be written, the others still are."""
        with ExitStack() as saves:
            for file in filter(None, (self.trace, self.episodes)):
                saves.callback(file.save)
            if self.recording:
                saves.callback(self.recording.save)
            if path := self.table:
                text = _TABLES.get(path.suffix.lower())
                write_output(path, text(table) if text else figure.picture(table, path))


@contextmanager
def opened(paths: Paths, recording: Recording | None, compares: bool) -> Iterator[Files]:
    with ExitStack() as stack:
        episodes, trace = (
            stack.enter_context(closing(RowFile(path))) if path else None
            for path in (paths.episodes, paths.trace)
        )
        yield Files(paths.table, episodes, trace, recording, compares)
