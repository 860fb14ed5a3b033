"""`etude init`: a starter config for an environment."""

import click

from etude_cli import completion, console, options


@click.command("init", cls=console.Command)
@click.argument("env", shell_complete=completion.files)
@click.option(
    "--trainer",
    default="ppo",
    show_default=True,
    metavar="NAME",
    shell_complete=completion.trainers,
    help="The trainer_type to write hyperparameters for, such as sac, tqc, dqn or poca.",
)
@options.backend
def command(env: str, trainer: str, backend: str | None) -> None:
    """Print a commented starter config for an environment.

    ENV is a Gymnasium id, module:Id-v0, file.py:Name or package.module:Name. The config suits its spaces, and
    lists what a curriculum or randomization can change in it. A PettingZoo game gets a behavior for each kind
    of agent, and self-play if two take turns.

    \b
    Example:
      etude init CartPole-v1 > config.yaml
    """
    with console.reserve_stdout() as answers:
        from etude.environments.starter import starter_config

        answers.write(starter_config(env, trainer, backend or "auto"))
