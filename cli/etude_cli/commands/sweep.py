"""`etude sweep`: many runs, ranked."""

import os
import re
import shlex
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from etude_cli import completion, console, options


@click.command("sweep", cls=console.Command)
@click.argument("configs", nargs=-1, metavar="CONFIG...", shell_complete=completion.files)
@click.option(
    "--run-id",
    required=True,
    metavar="ID",
    shell_complete=completion.sweep_ids,
    help="Write the trials under DIR/ID.",
)
@options.results_dir_setting
@click.option(
    "--seeds", type=click.IntRange(1), metavar="N", help="Runs of each combination. --resume may raise it."
)
@click.option("--grid", multiple=True, metavar="KEY=A,B", help="Try each of these values of a setting.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="Trials at once.  [default: as many as fit]"
)
@click.option("--gpus", metavar="0,1", help="Jobs take these GPUs in turn.  [default: all that are visible]")
@click.option("--ray", metavar="ADDRESS", help="Run the trials on this Ray cluster; `local` starts one.")
@click.option("--force", is_flag=True, help="Replace the sweep if it exists. It moves to DIR/.trash.")
@click.option("--resume", is_flag=True, help="Finish the sweep, with the settings that it began with.")
@click.option("--retry-failed", is_flag=True, help="With --resume, also run the trials that failed again.")
@options.behavior
@options.assignments
@options.quiet
@options.debug
def command(configs: tuple[str, ...], **given: Any) -> None:
    """Train over seeds and settings, rank them, and print the sweep's folder.

    CONFIG is a YAML file, or - for standard input. The flags add to its `sweep` section.
    With several, each is tried with every seed and setting.
    """
    from etude.runs.config import read_config
    from etude.sweeps.plan import Plan
    from etude.training.casting import cast_behaviors

    if not configs and not given["resume"]:
        raise click.UsageError("Missing argument 'CONFIG'. Only --resume needs none.")
    if not configs and (given["grid"] or given["assignments"]):
        raise click.UsageError("--grid and --set need a CONFIG, and cannot change a resumed sweep.")
    overrides = _overrides(given)
    loaded = {name: read_config(options.config_source(it), overrides) for name, it in _named(configs).items()}
    cast = {name: cast_behaviors(it.settings, given["behavior"]) for name, it in loaded.items()}
    folders = {key: folder for it in loaded.values() for key, folder in it.sweep_folders.items()}
    plan = Plan.of_several(cast, folders) if configs else None
    files = tuple(dict.fromkeys(file for it in loaded.values() for file in it.files or ()))
    start = (next(iter(loaded.values()), None) or read_config(None, overrides)).settings.checkpoint_settings
    if given["retry_failed"] and not start.resume:
        raise click.UsageError("--retry-failed needs --resume.")

    from etude.sweeps.launch import launch_sweep
    from etude.sweeps.state import SweepClaim
    from etude.training.provenance import Invocation
    from etude_cli import signals
    from etude_cli.standings import SweepMonitor

    claim, answers = SweepClaim(Path(start.results_dir), start.run_id), console.reserve_stdout()
    interrupter = signals.watch([answers.fileno(), 2], None)
    monitor = SweepMonitor(given["quiet"])
    try:
        with closing(monitor):
            winner = launch_sweep(
                plan,
                claim,
                invocation=Invocation(files, options.command_line()),
                force=start.force,
                resume=start.resume,
                seeds=given["seeds"],
                retry_failed=given["retry_failed"],
                jobs=given["jobs"],
                ray=given["ray"],
                gpus=None if given["gpus"] is None else [it.strip() for it in given["gpus"].split(",")],
                interrupter=interrupter,
                watch=monitor.watch,
            )
    except BaseException:
        interrupter.saving = True
        if (stop := interrupter.request) is None:
            raise
        if monitor.runner:
            again = _resume_command(start.results_dir, given)
            console.log.warning("Stopped by %s, and saved every trial. Resume with: %s", stop.reason, again)
        else:
            console.log.warning("Stopped by %s before the sweep began.", stop.reason)
        raise click.exceptions.Exit(stop.exit_status) from None
    verdict = "leads so far" if monitor.runner and monitor.runner.state.cut_short() else "wins"
    console.log.info("Combination %d %s. Its settings are in %s.", winner.number, verdict, claim.best)
    if claim.schedule.results.exists():
        drawing = shlex.join(["etude", "plot", str(claim.schedule.path), "--metric", "population/*"])
        console.log.info("To see the values that led there: %s", drawing)
    console.answer(answers, str(claim.folder.path))


def _named(configs: tuple[str, ...]) -> dict[str, str]:
    """By their paths, without the folders that all share."""
    paths = [Path(os.path.abspath(config)).parts for config in configs]  # noqa: PTH100  links keep their names
    if len(set(paths)) < len(paths):
        raise click.UsageError("A config is given twice.")
    shared = len(os.path.commonprefix([parts[:-1] for parts in paths]))  # noqa: RUF071  of whole parts
    return {"/".join(parts[shared:]): config for parts, config in zip(paths, configs, strict=True)}


def _overrides(given: dict[str, Any]) -> dict[str, object]:
    from etude.settings import parse_assignments
    from etude.settings.reading import read_yaml
    from etude.settings.tree import Place, Report, text_at

    overrides, report = parse_assignments(given["assignments"]), Report()
    for text in given["grid"]:
        key, _, values = (part.strip() for part in text.partition("="))
        if not key or not values:
            raise click.BadParameter(f"Expected KEY=A,B, not {text!r}.", param_hint="--grid")
        if re.search(r",0\d", values):
            raise click.BadParameter(
                f"Commas part the values in {text!r}. Write a decimal point.", param_hint="--grid"
            )
        if f"sweep.parameters.{key}" in overrides:
            raise click.BadParameter(f"{key!r} is given twice. List its values in one.", param_hint="--grid")
        place = Place("--grid", path=(key,))
        overrides[text_at(f"sweep.parameters.{key}", place)] = read_yaml(f"[{values}]", place, report).tree
    report.raise_errors()
    flags = {"checkpoint_settings": ("run_id", "results_dir", "force", "resume"), "sweep": ("seeds",)}
    return overrides | options.as_settings(given, flags)


def _resume_command(results_dir: str, given: dict[str, Any]) -> str:
    words = ["etude", "sweep", "--run-id", given["run_id"], "--resume"]
    flags = {
        "results-dir": options.results_dir_to_repeat(results_dir),
        "jobs": given["jobs"],
        "gpus": given["gpus"],
        "ray": given["ray"],
    }
    return shlex.join([*words, *(f"--{flag}={value}" for flag, value in flags.items() if value)])
