"""The page that `etude show` prints."""

import re
from collections.abc import Mapping

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from etude.analysis import Run, curves, metrics
from etude.analysis.behaviors import apart
from etude.analysis.differences import Flat, environment_of, flat_settings_of, is_seed, own_setting
from etude.analysis.likeness import objective_for
from etude.analysis.listing import steps_of
from etude.analysis.objective import Objective
from etude.analysis.panels import Panel
from etude.analysis.record import shown_of, timers_of
from etude.analysis.results import last_result
from etude.analysis.resumes import task_changes
from etude.analysis.run import titled
from etude.curriculum.lessons import times
from etude.runs.folder import RunFolder
from etude.runs.status import Status
from etude.text.messages import printable
from etude_cli import answers
from etude_cli.answers import plain
from etude_cli.chart import chart
from etude_cli.console import log
from etude_cli.headlines import latest_values
from etude_cli.numbers import duration, number, of_games
from etude_cli.timers import timer_table


def overview(run: Run, metric: str | None, behavior: str | None = None) -> list[RenderableType]:
    """The sections that this run has something to say in, with blank lines between."""
    folder, settings = RunFolder(run.path), flat_settings_of(run)
    saved = Status.read(folder)
    parts, metric = shown_of(run, behavior, metric)
    objectives = {part: objective_for([part], metric) for part in parts}
    facts = _facts(run, saved, settings)
    sections: list[RenderableType | None] = []
    if run in objectives:
        sections += [_grid(facts | _results(run, objectives[run])), _curve(run, objectives[run].metric)]
    else:
        sections.append(_grid(facts))
        for part, objective in objectives.items():
            own = {"Behavior": part.behavior, **_origin(part, settings), "Steps": _steps(part, settings)}
            sections += [_grid(own | _results(part, objective)), _curve(part, objective.metric)]
    sections += [
        _lessons(parts[0], settings),
        _lessons_left(run, saved),
        _favoured(run),
        _timers(folder),
        _checkpoints(run, saved),
    ]
    return answers.spaced(sections)


def _facts(run: Run, saved: Status | None, settings: Flat) -> dict[str, object]:
    status = answers.status(run.status)
    if saved and saved.reason:
        status = Text.assemble(status, ": ", plain(saved.reason.strip().partition("\n")[0]))
    if saved and saved.resumed:
        status = Text.assemble(status, " (resumed)" if saved.exact_resume else " (resumed, not exactly)")
    seconds = metrics.score(run, "time_total_s")
    fixed = [
        f"{name[1]} plays as {player}"
        for key, player in settings.items()
        if (name := re.fullmatch(r"behaviors\.(.*)\.policy", key))
    ]
    return {
        "Run": run.id,
        "Status": status,
        "Folder": run.path,
        "Environment": environment_of(settings),
        "Task": task_changes(run),
        **_origin(run, settings),
        "Not trained": ", ".join(fixed) or None,
        "Seed": next(
            (value for key, value in settings.items() if is_seed(key) and "sampler" not in key), None
        ),
        "Steps": _steps(run, settings),
        "Time": seconds and duration(seconds.value),
    }


def _origin(run: Run, settings: Flat) -> dict[str, object]:
    keys = {"Trainer": "trainer_type", "Began from": "init_path"}
    return {heading: own_setting(run, settings, key) for heading, key in keys.items()}


def _steps(run: Run, settings: Flat) -> str | None:
    parts, steps = [run] if run.behavior else apart(run), steps_of(run)
    limit = sum(metrics.finite(own_setting(part, settings, "max_steps")) or 0 for part in parts)
    return None if steps is None else f"{steps:,}" + (f" of {limit:,.0f}" if limit else "")


def _results(run: Run, objective: Objective) -> dict[str, object]:
    metric, mode = objective
    last, peak = metrics.score(run, metric), metrics.score(run, metric, "all", mode)
    extreme = "highest" if mode == "max" else "lowest"
    return {
        "Result": last and peak and f"{number(last.value)} last, {number(peak.value)} {extreme} ({metric})",
        **of_games(latest_values(run)),
    }


def _grid(facts: Mapping[str, object]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in facts.items():
        if value is not None:
            table.add_row(name, value if isinstance(value, Text) else plain(value))
    return table


def _curve(run: Run, metric: str) -> RenderableType:
    x = curves.step_key([run])
    curve = curves.run_curve(run, metric, x=x)
    return (
        chart(Panel(metric, x, [curve]), height=14) if curve else plain(metrics.why_no_value([run], metric))
    )


def _lessons(run: Run, settings: Flat) -> Table | None:
    seen = printable(titled("Seen from step", run.behavior))
    table = answers.table("Parameter", "Lesson", "Name", seen, numeric=("Lesson", seen))
    changes = curves.lesson_changes(run)
    for parameter in metrics.lessons_in(last_result(run.path)):
        starts = {it.lesson: it.steps for it in reversed(changes) if it.parameter == parameter} | {0: 0.0}
        names: list[str] = []
        while name := settings.get(f"environment_parameters.{parameter}.curriculum.{len(names)}.name"):
            names.append(name)
        lessons = sorted({*range(len(names)), *starts})
        for lesson in lessons if len(lessons) > 1 else ():
            is_ahead = lesson > max(starts)
            unseen = "not reached" if is_ahead else "between results"
            table.add_row(
                plain("" if lesson else parameter),
                str(lesson + 1),  # as the panel and the log count
                plain(names[lesson] if 0 <= lesson < len(names) else ""),
                f"{starts[lesson]:,.0f}" if lesson in starts else unseen,
                style="dim" if is_ahead else None,
            )
    return table if table.row_count else None


def _lessons_left(run: Run, saved: Status | None) -> Text | None:
    """Where each parameter stands, unless it went straight to its last lesson."""
    row, lines = last_result(run.path), []
    for parameter, lesson in saved.lessons.items() if saved else ():
        regressions = int(metrics.finite(row.get(f"parameters/{parameter}/regressions")) or 0)
        if lesson.waiting_for or regressions:
            waiting = f", waiting for {lesson.waiting_for}" if lesson.waiting_for else ""
            back = f" It has gone back {times(regressions)}." if regressions else ""
            lines.append(plain(f"{parameter} is on '{lesson.name}'{waiting}.{back}"))
    return Text("\n").join(lines) if lines else None


def _favoured(run: Run) -> Table | None:
    """The likeliest cell of the prioritized parameters at the last result, and what was drawn before it."""
    table = answers.table("Prioritized", "Drawn most", "Mean drawn", numeric=("Mean drawn",))
    row = last_result(run.path)
    for key in row:
        if name := re.fullmatch(r"parameters/(.*)/favoured", key):
            ends = dict.fromkeys(_value(row.get(f"{key}_{end}")) for end in ("low", "high"))
            mean = metrics.finite(row.get(f"parameters/{name[1]}/mean"))
            table.add_row(plain(name[1]), plain(" to ".join(ends)), "" if mean is None else _value(mean))
    return table if table.row_count else None


def _value(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _timers(folder: RunFolder) -> Table | None:
    tree = timers_of(folder)
    try:
        return None if tree is None else timer_table(tree)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        log.warning("Cannot read %s: %s", folder.timers, error)
        return None


def _checkpoints(run: Run, saved: Status | None) -> Text:
    bests = {name: str(own.best_checkpoint) for name, own in saved.behaviors.items()} if saved else {}
    names = []
    for path in run.checkpoints:
        owners = " and ".join(name for name, best in bests.items() if best == path.name)
        names.append(titled(path.name, owners and (f"best of {owners}" if len(bests) > 1 else "best")))
    return Text.assemble(("Checkpoints  ", "bold"), plain(", ".join(names) or "none"))
