"""A run that starts at step 0, with new weights or with those of another run."""

import logging
import os
import secrets
from collections.abc import Mapping
from pathlib import Path

from etude.errors import RunStateError, SettingsError
from etude.inference.finding import find_policy, pytorch_refusal
from etude.inference.saved import SavedBehavior, SavedPolicy
from etude.runs.archive import Unstorable, check_storable
from etude.runs.claim import Claim
from etude.settings import Settings
from etude.training.behavior import BehaviorRun
from etude.training.changes import with_seed
from etude.training.parts import Parts
from etude.training.self_play import latest_weights
from etude.training.state import BehaviorState, Counters, RunState, Summary

log = logging.getLogger(__name__)

COPY_VARIABLE = "ETUDE_SHIPPED_POLICY"  # tells a trial on another node where its initial policy was copied


class Fresh:
    def __init__(self, settings: Settings, claim: Claim) -> None:
        self._settings = settings
        self.saved: dict[str, SavedPolicy] = {}
        self.kept: dict[str, SavedBehavior] = {}
        checkpoints = {}
        for name, source in settings.initial_policies.items():
            if found := _initial_policy(source, name, settings, claim):
                checkpoints[name], self.saved[name] = found
        if checkpoints:
            self._settings = starting_from(settings, checkpoints)

    def settings(self) -> Settings:
        return with_seed(self._settings, secrets.randbits(31))

    def behavior_state(self, run: BehaviorRun) -> BehaviorState:
        if saved := self.saved.get(run.name):
            _compare_heads(saved, run)
        trainer, losses = run.trainer.pretrain(run.trainer.start(saved.weights if saved else None))
        return BehaviorState(Counters(), Summary(pretraining=losses), trainer)

    def state(self, parts: Parts) -> RunState:
        behaviors = {name: self.behavior_state(run) for name, run in parts.behaviors.items()}
        league = parts.league.start(latest_weights(parts.behaviors, behaviors)) if parts.league else None
        sampler = parts.sampler.begin(parts.plan(league), 0)
        try:
            check_storable(sampler.batch or [episode_log.env_state for episode_log in sampler.logs])
        except Unstorable as error:
            raise SettingsError(
                f"In what the environment's get_state returned, {error}. Etude saves that in checkpoints. "
                "If the method is for something else, rename it."
            ) from error
        curriculum, callbacks = parts.curriculum.get_state(), parts.callbacks.get_state(0)
        return RunState(behaviors, sampler, curriculum, callbacks, league=league)


def starting_from(settings: Settings, checkpoints: Mapping[str, Path]) -> Settings:
    """The settings with these very checkpoints as their sources. A run's id would mean its latest one."""
    behaviors = settings.behaviors | {
        name: settings.behaviors[name].model_copy(update={"init_path": str(path)})
        for name, path in checkpoints.items()
    }
    return settings.changed("checkpoint_settings", initialize_from=None).model_copy(
        update={"behaviors": behaviors}
    )


def refuse_replacing_its_source(settings: Settings, claim: Claim) -> None:
    """By their names, for a run whose folder is replaced before its sources are read."""
    for source in {settings.checkpoint_settings.initialize_from, *settings.initial_policies.values()}:
        for path in (Path(source), claim.results_dir / source) if source else ():
            _refuse_itself(path.resolve(), claim)


def _refuse_itself(source: Path, claim: Claim) -> None:
    if source.is_relative_to(claim.folder.path):
        raise RunStateError(
            f"The run '{claim.run_id}' cannot replace the run it starts from. Choose another --run-id."
        )


def _initial_policy(
    source: str, name: str, settings: Settings, claim: Claim
) -> tuple[Path, SavedPolicy] | None:
    if source.endswith(".pt"):
        raise pytorch_refusal(Path(source))
    copy = os.environ.get(COPY_VARIABLE)
    found, policy = find_policy(copy or source, claim.results_dir)
    path = Path(source) if copy else found
    _refuse_itself(path, claim)
    if name in policy.settings.behaviors and name not in policy.behaviors:
        log.warning("%r was not trained in %s, so it starts with new weights.", name, path)
        return None
    if len(policy.behaviors) > 1 and name not in policy.behaviors:
        names = ", ".join(policy.behaviors)
        raise SettingsError(f"{path} has several behaviors ({names}), and none named {name!r} to start from.")
    policy = policy.of(name)
    before, now = policy.behavior.network_settings, settings.behaviors[name].network_settings
    for key in ("normalize", "activation"):  # these change what weights mean, but not their shapes
        if (used := getattr(before, key)) != getattr(now, key):
            raise SettingsError(
                f"The weights in {path} were trained with network_settings.{key}: {used}. Use the same."
            )
    if set(before.critic_only) != set(now.critic_only):  # other keys may have the same sizes
        raise SettingsError(
            f"The weights in {path} were trained with network_settings.critic_only: "
            f"[{', '.join(before.critic_only)}]. Use the same."
        )
    log.info("Starting from the weights in %s.", path)
    return path, policy


def _compare_heads(saved: SavedPolicy, run: BehaviorRun) -> None:
    """Two heads can have weights of one shape, and read them differently."""
    heads = saved.actor.head, run.trainer.actor.head
    before, now = saved.behavior.trainer_type, run.settings.trainer_type
    if heads[0] == heads[1]:
        return
    if saved.actor.spaces.continuous:
        raise SettingsError(
            f"The saved policy has {before}'s {heads[0]} head, and {now} has a {heads[1]} one, in which the "
            f"same weights give other actions. Use trainer_type: {before}, or start with new weights."
        )
    if "greedy" in heads and "dueling" not in heads:  # whose weights fit no other head
        outputs = ["action values" if head == "greedy" else "logits" for head in heads]
        log.warning(
            "The saved policy's head gives %s, and %s reads them as %s, so its skill may soon be lost. "
            "To keep it, use trainer_type: %s.",
            *(outputs[0], now, outputs[1], before),
        )
