"""`etude export`: a checkpoint as an ONNX file."""

from pathlib import Path

import click

from etude_cli import completion, console, options


@click.command("export", cls=console.Command)
@click.argument("run", shell_complete=completion.run)
@options.checkpoint
@click.option("--deterministic", is_flag=True, help="Leave out the random operators.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Where to write it.  [default: BEHAVIOR-STEPS.onnx in the run's folder]",
)
@options.results_dir
def command(run: str, checkpoint: str, deterministic: bool, output: Path | None, results_dir: str) -> None:
    """Write a policy as ONNX, and print the file's path.

    RUN is a run id, a run's folder or a checkpoint's. The graph takes raw observations, and gives actions in
    the environment's own units.
    """
    from etude.inference.export import export
    from etude.inference.saved import find_policy
    from etude_cli import answers

    path, saved = find_policy(run, results_dir, checkpoint)
    written = export(saved, path, output, deterministic)
    console.log.info("Exported the checkpoint at step %s.", f"{saved.steps:,}")
    if wrappers := ", ".join(wrapper.name for wrapper in saved.settings.env_settings.wrappers):
        console.log.info("These wrappers are outside the graph, so apply them yourself: %s.", wrappers)
    answers.show_path(written)
