"""`learn`, also `etude learn`: train from one file."""

import json
import re
import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from etude.errors import EtudeError, TrainingError, user_traceback
from etude_cli import completion, console, options

if TYPE_CHECKING:
    from etude.settings import Settings
    from etude.settings.typed_file import TypedFile

_ENGINE = (
    *("no_graphics", "no_graphics_monitor", "time_scale"),
    *("width", "height", "quality_level", "target_frame_rate", "capture_frame_rate"),
)
# The flags that stand for a setting, by the section that holds it.
_SETTINGS = {
    "checkpoint_settings": ("run_id", "results_dir", "force", "resume", "initialize_from", "inference"),
    "env_settings": (
        "env",
        "backend",
        "num_envs",
        "num_workers",
        "ray",
        "seed",
        "timeout_wait",
        "max_lifetime_restarts",
        "env_args",
        "base_port",
        "num_areas",
    ),
    "engine_settings": _ENGINE,
    "network_settings": ("deterministic",),
}
_EVALUATED = ("env", "backend", "env_args", "base_port", "num_areas", "timeout_wait")
# The rest of ML-Agents' flags, which are accepted and have no effect.
_IDLE_FLAGS = ("train", "load", "torch", "tensorflow")
_IDLE_OPTIONS = ("restarts-rate-limit-n", "restarts-rate-limit-period-s", "torch-device")
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "": 1}


def _seconds(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    amount = r"(\d+(?:\.\d+)?)"
    seconds = sum(float(n) * _SECONDS[unit] for n, unit in re.findall(rf"{amount}([dhms]?)", text))
    if seconds and re.fullmatch(rf"({amount}[dhms])+|{amount}", text):
        return seconds
    raise click.BadParameter(f"{text!r} is not a duration. Write it like 3h50m, 90s or 2d.")


class _Learn(console.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """As in ML-Agents, all that follows `--env-args` is the build's."""
        flags = [argument.partition("=")[0] for argument in args]
        if "--env-args" not in flags:
            return super().parse_args(ctx, args)
        first, *rest = args[flags.index("--env-args") :]
        left = super().parse_args(ctx, args[: flags.index("--env-args")])
        ctx.params["env_args"] = first.split("=", 1)[1:] + rest
        return left


@click.command("learn", cls=_Learn, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("config", required=False, shell_complete=completion.files)
@click.option(
    "--run-id",
    metavar="ID",
    shell_complete=completion.run_ids,
    help="Write everything under DIR/ID.  [default: ppo]",
)
@options.results_dir_setting
@click.option("--force", is_flag=True, help="Replace the run if it exists. The old one moves to DIR/.trash.")
@click.option("--resume", is_flag=True, help="Continue the run exactly; with no CONFIG, on its saved one.")
@click.option("--resume-or-start", is_flag=True, help="Continue the run, or start it if there is none.")
@click.option(
    "--initialize-from",
    metavar="ID",
    shell_complete=completion.run_ids,
    help="Start at step 0 from that run's weights.",
)
@click.option("--inference", is_flag=True, help="Score the run, as `etude eval` does, instead of training.")
@click.option(
    "--time-limit", metavar="3h50m", callback=_seconds, help="Save and exit with 75 after this long."
)
@click.option(
    "--env",
    metavar="ENV",
    shell_complete=completion.files,
    help="A Gymnasium id, file.py:Name, package.module:Name or a Unity build.",
)
@options.backend
@options.behavior
@click.option("--num-envs", type=int, metavar="N", help="Copies of the environment, or Unity players.")
@click.option("--num-workers", type=int, metavar="N", help="Processes that step them.")
@click.option(
    "--ray", metavar="ADDRESS", help="Make the workers actors on this Ray cluster; `local` starts one."
)
@click.option("--seed", type=int, metavar="N", help="The run's seed.  [default: drawn and saved]")
@click.option("--device", metavar="auto|cpu|gpu", help="Where to learn.")
@click.option("--deterministic", is_flag=True, help="Act without noise while training.")
@click.option(
    "--timeout-wait", type=float, metavar="SECONDS", help="How long a worker or player may be silent."
)
@click.option("--max-lifetime-restarts", type=int, metavar="N", help="How often they may be restarted.")
@click.option("--no-graphics", is_flag=True, help="Unity: run the players with no window.")
@click.option("--no-graphics-monitor", is_flag=True, help="Unity: the same, for all players but the first.")
@click.option("--time-scale", type=float, metavar="X", help="Unity: the speed of the game.  [default: 20]")
@click.option("--width", metavar="N", help="Unity: the window's width.  [default: 84]")
@click.option("--height", metavar="N", help="Unity: the window's height.  [default: 84]")
@click.option("--quality-level", metavar="N", help="Unity: one of the project's levels.  [default: 5]")
@click.option("--target-frame-rate", metavar="N", help="Unity: the most frames a second.  [default: any]")
@click.option(
    "--capture-frame-rate", metavar="N", help="Unity: frames in a second of the game's time.  [default: 60]"
)
@click.option("--base-port", type=int, metavar="N", help="Unity: the first player's port.  [default: any]")
@click.option("--num-areas", type=int, metavar="N", help="Unity: training areas in each player.")
@click.option("--env-args", metavar="...", help="Unity: hand the rest of the line to the build.")
@options.assignments
@click.option("--json", "as_json", is_flag=True, help="Print each result as a JSON line.")
@options.quiet
@options.debug
@click.version_option(package_name="etude")
def command(config: str | None, **given: Any) -> None:
    """Train on an environment, and print the run's folder.

    CONFIG is a YAML file, or - for standard input. With none, --env trains PPO with the default settings.
    """
    from etude.runs.config import read_config
    from etude.settings.unity import is_unity
    from etude.training.casting import cast_behaviors

    source = None if config is None else options.config_source(config)
    overrides = _overrides(given)
    if given["inference"]:
        from etude.inference.overriding import applies

        # Those go over the run's saved settings, and may mean nothing without them.
        overrides = {key: it for key, it in overrides.items() if not applies(key)}
    read = read_config
    if source is None:  # the run's folder may hold them; a mistake in a file need not wait for this import
        from etude.training.api import read_settings as read
    settings, files, _ = read(source, overrides)
    start, context = settings.checkpoint_settings, click.get_current_context()
    _name_unused(given, start.inference or is_unity(settings))
    context.params["debug"] = settings.debug
    if start.inference:
        _evaluate(start.run_id, start.results_dir, given)
        return
    settings = cast_behaviors(settings, given["behavior"])
    if (
        config is None
        and not is_unity(settings)
        and not (start.resume and Path(start.results_dir, start.run_id).exists())
    ):
        backend = ["--backend", given["backend"]] if given["backend"] else []
        console.log.info(
            "With no config, the settings are ML-Agents' defaults. `%s > config.yaml` writes better ones.",
            shlex.join(["etude", "init", given["env"] or str(settings.env_settings.env), *backend]),
        )
    _train(settings, files, console.reserve_stdout(), given)


command.params += [click.Option([f"--{name}"], is_flag=True, hidden=True) for name in _IDLE_FLAGS]
command.params += [click.Option([f"--{name}"], hidden=True) for name in _IDLE_OPTIONS]


def _name_unused(given: dict[str, Any], may_be_unity: bool) -> None:
    idle = [name.replace("-", "_") for name in (*_IDLE_FLAGS, *_IDLE_OPTIONS)]
    keys = idle if may_be_unity else (*_ENGINE, "base_port", "num_areas", *idle)
    if unused := [key.replace("_", "-") for key in keys if options.is_given(given[key])]:
        console.log.info("These ML-Agents flags have no effect here: --%s.", ", --".join(unused))


def _overrides(given: dict[str, Any]) -> dict[str, object]:
    from etude.settings import parse_assignments

    given = given | {"resume": given["resume"] or given["resume_or_start"]}
    flags = options.as_settings(given, _SETTINGS)
    flags |= {key: given[key] for key in ("device", "debug") if options.is_given(given[key])}
    return parse_assignments(given["assignments"]) | flags


def _evaluate(run_id: str, results_dir: str, given: dict[str, Any]) -> None:
    from etude.inference.overriding import applies
    from etude.runs.folder import RunFolder
    from etude.runs.status import Status
    from etude_cli.commands.eval import command as evaluate

    keys = {text: text.partition("=")[0].strip() for text in given["assignments"]}
    assignments = [text for text in given["assignments"] if applies(keys[text])]
    flags = options.as_settings(given, {"env_settings": _EVALUATED, "engine_settings": _ENGINE})
    if given["backend"] == "unity" and not given["env"]:
        flags["env_settings.env"] = None  # the editor, whatever the run was trained on
    assignments += [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in flags.items()]
    if unused := [
        key for key in keys.values() if not (applies(key) or key.startswith("checkpoint_settings"))
    ]:
        console.log.warning("With --inference, --set has no effect on %s.", ", ".join(unused))
    # A run with one behavior has it whatever --behavior said, as in training.
    status = Status.read(RunFolder(Path(results_dir, run_id)))
    click.get_current_context().invoke(
        evaluate,
        run=run_id,
        results_dir=results_dir,
        seed=None if given["seed"] == -1 else given["seed"],  # -1 is "no seed", as in the settings
        assignments=assignments,
        behavior=given["behavior"] if status and len(status.behaviors) > 1 else None,
        as_json=given["as_json"],
    )


def _train(
    settings: "Settings", files: "tuple[TypedFile, ...] | None", answers: TextIO, given: dict[str, Any]
) -> None:
    from etude.training.interrupts import Interrupted
    from etude_cli import signals

    interrupter = signals.watch([answers.fileno(), 2], given["time_limit"])
    monitor, again = None, f"Resume with: {_resume_command(settings, given)}"
    try:
        from etude.training.launch import launch
        from etude.training.provenance import Invocation
        from etude_cli.monitor import TerminalMonitor

        with closing(TerminalMonitor(given["quiet"], answers if given["as_json"] else None)) as monitor:
            run = launch(
                settings,
                invocation=Invocation(files, options.command_line()),
                or_start=given["resume_or_start"],
                monitor=monitor,
                interrupter=interrupter,
            )
        interrupter.saving = True
    except BaseException as error:
        interrupter.saving = True
        loop = monitor.loop if monitor else None
        if loop and isinstance(error, Interrupted):
            steps = f"{loop.state.steps:,}"
            console.log.warning("Stopped by %s, and saved at step %s. %s", error.reason, steps, again)
            raise click.exceptions.Exit(error.exit_status) from None
        # A request that strikes inside an import or a C library may come out as another exception.
        if (stop := interrupter.request) and not interrupter.resumable.is_set():
            console.log.warning("Stopped by %s before training began. Run the same command again.", stop)
            raise click.exceptions.Exit(stop.exit_status) from None
        if isinstance(error, SystemExit):  # whose status, even 0, would pass for the run's
            raise TrainingError(f"The run's own code called exit.\n{user_traceback(error)}") from error
        if loop and isinstance(error, EtudeError):
            error.args = (f"{error}\n{again}",)
        raise
    if not given["as_json"]:
        console.answer(answers, str(run.path))


def _resume_command(settings: "Settings", given: dict[str, Any]) -> str:
    """The config and every flag that is a setting are saved with the run. The others are repeated."""
    start, words = settings.checkpoint_settings, []
    if folder := options.results_dir_to_repeat(start.results_dir):
        words += ["--results-dir", folder]
    if given["time_limit"]:
        words += ["--time-limit", f"{given['time_limit']:.10g}s"]
    words += [flag for flag, name in (("--json", "as_json"), ("--quiet", "quiet")) if given[name]]
    return shlex.join(["learn", "--run-id", start.run_id, *words, "--resume"])
