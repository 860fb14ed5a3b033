"""`etude eval`: how well checkpoints and other players do, as trained or over a grid of parameter values."""

from collections.abc import Iterator, Sequence
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from etude_cli import completion, console, options

if TYPE_CHECKING:
    from etude.scoring.contest import Contest
    from etude.scoring.files import Files
    from etude.scoring.playing import Match
    from etude.scoring.score import Score
    from etude.scoring.table import Table

_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)


def _one_opponent(context: click.Context, option: click.Parameter, players: Sequence[str]) -> str | None:
    """Since --policy repeats, this seems to as well, and click would silently keep the last."""
    if players[1:] and not context.resilient_parsing:
        raise click.UsageError("--opponent takes one player. Run the command once for each opponent.")
    return players[0] if players else None


@click.command("eval", cls=console.Command)
@click.argument("run", shell_complete=completion.runs)
@click.argument("others", metavar="[RUN]...", nargs=-1, shell_complete=completion.runs)
@click.option(
    "--policy",
    "policies",
    multiple=True,
    metavar="PLAYER",
    shell_complete=completion.runs,
    help="Play this instead: random, a run, a checkpoint or file.py:Name. Repeat it for a row each.",
)
@click.option(
    "--opponent",
    multiple=True,
    callback=_one_opponent,
    metavar="PLAYER",
    shell_complete=completion.players,
    help="Play against this, from every seat in turn.  [default: the run's; random after self-play]",
)
@options.chosen_behavior
@options.checkpoint
@click.option(
    "--episodes",
    type=click.IntRange(min=1),
    metavar="N",
    help="Episodes for each combination.  [default: the run's evaluation.episodes, or 10]",
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    metavar="S",
    help="Reset with the seeds S, S+1 and so on.  [default: the run's evaluation seeds; others for --record]",
)
@click.option(
    "--param",
    "grid_texts",
    multiple=True,
    metavar="NAME=A,B,C",
    help="Values to try for a parameter or a target. Repeat it to score every combination.",
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change env_settings, environment_parameters, engine_settings or report for this evaluation.",
)
@click.option(
    "--metric",
    metavar="KEY",
    help="The key to show and to compare by, such as info_sum/cost.  [default: the run's, or the reward]",
)
@click.option("--stochastic", is_flag=True, help="Sample the policy's actions.")
@click.option("--render", is_flag=True, help="Show the environment's own window.")
@click.option(
    "-o",
    "--output",
    type=_FILE,
    metavar="FILE",
    help="Write the table as a .csv or .md, or draw a grid as a .png, .svg or .pdf.",
)
@click.option("--episodes-out", type=_FILE, metavar="FILE", help="Write each episode to a .csv or .jsonl.")
@click.option("--trace", type=_FILE, metavar="FILE", help="Write each step to a .csv or .jsonl.")
@click.option("--video", type=_FILE, metavar="FILE", help="Film each row's first episode, as a .gif or .mp4.")
@click.option(
    "--record",
    type=click.Path(readable=False, path_type=Path),
    metavar="DIR",
    help="Save the episodes as a Minari dataset, fit for demo_path.",
)
@click.option("--force", is_flag=True, help="Let --record replace the dataset that is there.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each player and combination.")
@options.results_dir_setting
def command(run: str, others: Sequence[str], **given: Any) -> None:
    """Score runs, or other players, on the same episodes.

    RUN is a run id, a run's folder, a checkpoint's, or a folder of runs. The first sets the task, and with
    --policy may be a config. Each parameter that --param does not name is at its last lesson or full range.
    Each behavior gets a row; with --behavior, the other behaviors are played as in the first RUN.
    """
    from etude.errors import SettingsError
    from etude.inference.unity import Editor
    from etude.scoring import files, playing
    from etude.scoring.contest import find_contests
    from etude.scoring.grid import parse_grid
    from etude.scoring.places import check_places
    from etude.scoring.recording import Recording
    from etude.scoring.table import Table
    from etude.scoring.video import film
    from etude.settings import parse_assignments

    grid, overrides = parse_grid(given["grid_texts"]), parse_assignments(given["assignments"])
    paths = files.Paths(given["output"], given["episodes_out"], given["trace"], given["video"])
    if given["render"] and paths.video:
        raise SettingsError("--video draws without a window, so it cannot go with --render. Choose one.")
    paths.check_formats(grid)
    output = console.reserve_stdout()
    contests = find_contests(
        [run, *others],
        given["policies"],
        given["results_dir"],
        given["checkpoint"],
        overrides,
        given["metric"],
        given["behavior"],
        given["opponent"],
    )
    check_places([path for path in paths if path], contests[0].task, grid)
    context, recording, seed = click.get_current_context(), None, given["seed"]
    editor = context.with_resource(closing(Editor()))
    if given["record"]:
        recording = context.with_resource(closing(Recording(given["record"], given["force"], contests)))
        seed = recording.default_seed if seed is None else seed
    matches = [
        own for it in contests for own in playing.prepared(it, grid, seed, given["stochastic"], editor)
    ]
    if paths.video:
        film(playing.distinct(match for own in matches for match in own), paths.video)

    for line in dict.fromkeys(line for contest in contests for line in _announcement(contest)):
        console.log.info("%s", line)
    with files.opened(paths, recording, any(len(it.players) > 1 for it in contests)) as written:
        scores = _scored(matches, written, output, given)
        playing.warn_of_idle_parameters(grid, scores)
        table = Table.of(contests, grid, scores)
        try:
            written.save(table)
        finally:
            if not given["as_json"]:
                _show(table, scores[0][0], output, given["metric"] is not None)
    for path in filter(None, [*paths, given["record"]]):
        console.log.info("Wrote %s.", path)


def _announcement(contest: "Contest") -> Iterator[str]:
    from etude.text.messages import printable

    first, *others = contest.players
    if first.saved and not others:
        yield f"Scoring the checkpoint at step {first.saved.steps:,}, {first.checkpoint}."
    else:
        who = f"{len(contest.players)} players" if others else first.name
        yield f"Scoring {who} on the task of {contest.source}."
    if contest.opponent:
        who = contest.named_behavior or "The player"
        yield printable(f"{who} takes each of its seats in turn, against {contest.opponent.name}.")
    elif rest := [name for name in contest.task.trained if name not in contest.seats]:
        yield printable(f"{contest.stand_in.name} plays {', '.join(rest)}.")


def _scored(
    matches: Sequence[Sequence["Match"]],
    files: "Files",
    output: TextIO,
    given: dict[str, Any],
) -> list[list["Score"]]:
    """Lines of JSON are printed as they come, from when it is clear that --metric is no mistake."""
    from etude.scoring.playing import play, progress
    from etude.scoring.rows import json_lines
    from etude.scoring.score import has_metric, unknown_metric, zero_if_absent
    from etude_cli import answers
    from etude_cli.heartbeat import Heartbeat

    scores: list[list[Score]] = []
    trace = files.add_step if files.trace or files.recording else None
    lines, metric, is_known = [], matches[0][0].contest.objective.metric, given["metric"] is None
    with closing(Heartbeat(lambda: progress(matches, given["episodes"]))):
        for own in matches:
            scores.append(latest := [])
            for match in own:
                latest.append(play(match, given["episodes"], given["render"], trace))
                files.add_score(latest[-1])
            is_known = is_known or has_metric(latest, metric)
            lines += json_lines(own[0].contest, latest, zero_if_absent(latest)) if given["as_json"] else []
            with redirect_stdout(output):
                while is_known and lines:
                    answers.show_json(lines.pop(0))
    if not is_known:
        raise unknown_metric([score for own in scores for score in own], metric)
    return scores


def _show(table: "Table", first: "Score", output: TextIO, has_metric: bool) -> None:
    from etude_cli import answers, scores

    if (count := len(first.games)) > 1:
        unit = "episodes" if all(it.agent is None for it in first.games[0]) else "games"
        console.log.info("Means of %d %s from seed %d, with 95%% intervals.", count, unit, first.first_seed)
    if table.compares:
        console.log.info("Differences are of %s, from %s.", table.contest.objective.metric, first.player.name)
    with redirect_stdout(output):
        answers.show(*scores.tables(table, has_metric), wrap=answers.is_terminal())
