"""`etude prune`: free the space that old checkpoints and the trash take."""

import click

from etude_cli import completion, console, options


@click.command("prune", cls=console.Command)
@click.argument("folder", metavar="[DIR]", required=False, shell_complete=completion.runs)
@click.option("--force", is_flag=True, help="Delete what is listed, for good.")
@options.results_dir
def command(folder: str | None, force: bool, results_dir: str) -> None:
    """List the trash and spare checkpoints; --force deletes them.

    DIR is a run, or holds runs at any depth. A finished run keeps its best checkpoint and its last, so it can
    still be resumed. Runs that are unfinished or in use are left as they are.
    """
    from rich.filesize import decimal

    from etude.analysis.finding import find_folder
    from etude.errors import EtudeError
    from etude.runs.pruning import Pruning
    from etude.text.messages import printable

    place, pruning = find_folder(folder, results_dir), Pruning(delete=force)
    sizes = []
    for path, freed in pruning.of(place):
        click.echo(f"{decimal(freed):>10}  {printable(str(path))}")
        sizes.append(freed)
    if sizes and force:
        console.log.info("Freed %s.", decimal(sum(sizes)))
    elif sizes:
        console.log.info("Nothing was deleted. Add --force to free %s.", decimal(sum(sizes)))
    elif not pruning.failures:
        console.log.info("There is nothing to prune in %s.", place)
    if pruning.failures:
        raise EtudeError("Some folders could not be pruned. Fix what the warnings name, and run this again.")
