"""`etude eval`: how well a checkpoint plays, as trained or over a grid of parameter values."""

import math
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from pathlib import Path

import click

from etude_cli import console, options


@click.command("eval", cls=console.Command)
@click.argument("run")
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
    help="Reset with the seeds S, S+1 and so on.  [default: the run's own evaluation seeds]",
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
    help="Change a key of env_settings or environment_parameters for this evaluation.",
)
@click.option(
    "--video",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Film the first episode of each combination, as a .gif or .mp4.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each combination.")
@options.results_dir
def command(
    run: str,
    checkpoint: str,
    episodes: int | None,
    seed: int | None,
    grid_texts: Sequence[str],
    assignments: Sequence[str],
    video: Path | None,
    as_json: bool,
    results_dir: str,
) -> None:
    """Score a run's deterministic policy.

    RUN is a run id, a run's folder or a checkpoint's. Each parameter that --param does not name is at its
    last lesson or full range.
    """
    from etude.analysis import objective
    from etude.inference.grid import Score, check_grid, parse_grid, score_grid
    from etude.inference.overriding import overridden
    from etude.inference.saved import find_policy
    from etude.inference.video import film, prepare_filming
    from etude.settings import parse_assignments, to_plain
    from etude_cli import answers, scores
    from etude_cli.heartbeat import Heartbeat

    grid, overrides = parse_grid(grid_texts), parse_assignments(assignments)
    if video:
        prepare_filming(video)
    path, saved = find_policy(run, results_dir, checkpoint)
    saved = overridden(saved, overrides)
    output = console.reserve_stdout()
    check_grid(saved, grid, seed)
    if video:
        film(saved, grid, seed, video)
        console.log.info("Wrote %s.", video)

    console.log.info("Scoring the checkpoint at step %s, %s.", f"{saved.steps:,}", path)
    scored: list[Score] = []
    combinations = math.prod(map(len, grid.values()))
    with closing(Heartbeat(lambda: f"{len(scored)} of {combinations} scored")):
        for score in score_grid(saved, grid, seed, episodes):
            scored.append(score)
            if as_json:
                line = {**scores.summary(score), "checkpoint": path, "timesteps_total": saved.steps}
                with redirect_stdout(output):
                    answers.show_json(line)
    if not as_json:
        if (count := len(scored[0].episodes)) > 1:
            console.log.info(
                "Means of %d episodes from seed %d, with 95%% intervals.", count, scored[0].first_seed
            )
        own = objective.choose({run: objective.of_evaluation(to_plain(saved.settings))})
        with redirect_stdout(output):
            answers.show(*scores.tables(scored, grid, own), wrap=answers.is_terminal())
