"""`etude export`: a checkpoint as an ONNX file."""

from pathlib import Path

import click

from etude_cli import completion, console, options


@click.command("export", cls=console.Command)
@click.argument("run", shell_complete=completion.run)
@options.checkpoint
@options.chosen_behavior
@click.option("--deterministic", is_flag=True, help="Leave out the random operators.")
@click.option("--unity", is_flag=True, help="Give it the inputs and outputs that Unity imports.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    metavar="FILE",
    help="Where to write it.  [default: BEHAVIOR-STEPS.onnx in the run's folder]",
)
@options.results_dir
def command(
    run: str,
    checkpoint: str,
    behavior: str | None,
    deterministic: bool,
    unity: bool,
    output: Path | None,
    results_dir: str,
) -> None:
    """Write a policy as ONNX, and print the file's path.

    RUN is a run id, a run's folder or a checkpoint's. The graph takes raw observations, and gives actions in
    the environment's own units. Each behavior gets a file.
    """
    from etude.errors import SettingsError
    from etude.inference.export import export
    from etude.inference.finding import find_policies
    from etude.text.messages import printable
    from etude_cli import answers

    found = find_policies(run, results_dir, checkpoint, behavior)
    if output and found[1:]:
        names = ", ".join(saved.name for _, saved in found)
        raise SettingsError(printable(f"-o names one file, for one of {names}. Choose it with --behavior."))
    written = []
    for path, saved in found:
        written.append(export(saved, path, output, deterministic, unity))
        whose = f"{printable(saved.name)} from " if len(saved.behaviors) > 1 else ""
        console.log.info("Exported %sthe checkpoint at step %s.", whose, f"{saved.steps:,}")
    if wrappers := ", ".join(wrapper.name for wrapper in saved.settings.env_settings.wrappers):
        console.log.info("These wrappers are outside the graph, so apply them yourself: %s.", wrappers)
    for path in written:
        answers.show_path(path)
