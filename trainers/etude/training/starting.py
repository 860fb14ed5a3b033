"""A run that starts at step 0, with new weights or with those of another run."""

import logging
import os
import secrets
from pathlib import Path

from etude.errors import RunStateError, SettingsError
from etude.inference.saved import SavedPolicy, find_policy, pytorch_refusal
from etude.runs.archive import Unstorable, check_storable
from etude.runs.claim import Claim
from etude.settings import Settings
from etude.training.changes import with_seed
from etude.training.parts import Parts
from etude.training.state import Counters, RunState, Summary

log = logging.getLogger(__name__)

COPY_VARIABLE = "ETUDE_SHIPPED_POLICY"  # tells a trial on another node where its initial policy was copied


class Fresh:
    def __init__(self, settings: Settings, claim: Claim) -> None:
        self._settings = settings
        self.saved: SavedPolicy | None = None
        if source := settings.initial_policy:
            path, self.saved = _initial_policy(source, settings, claim)
            self._settings = starting_from(settings, path)

    def settings(self) -> Settings:
        return with_seed(self._settings, secrets.randbits(31))

    def state(self, parts: Parts) -> RunState:
        position = parts.sampler.begin(parts.curriculum.distribution, 0)
        try:
            check_storable([episode_log.env_state for episode_log in position.logs])
        except Unstorable as error:
            raise SettingsError(f"In what the environment's get_state returned, {error}.") from error
        if self.saved:
            _compare_heads(self.saved, parts)
        trainer = parts.trainer.start(self.saved.weights if self.saved else None)
        return RunState(
            Counters(),
            Summary(),
            trainer,
            position,
            parts.curriculum.get_state(),
            parts.callbacks.get_state(0),
        )


def starting_from(settings: Settings, checkpoint: Path) -> Settings:
    """The settings with this very checkpoint as their source. A run's id would mean its latest one."""
    behavior = settings.behavior.model_copy(update={"init_path": str(checkpoint)})
    start = settings.checkpoint_settings.model_copy(update={"initialize_from": None})
    return settings.model_copy(
        update={"behaviors": {settings.behavior_name: behavior}, "checkpoint_settings": start}
    )


def _initial_policy(source: str, settings: Settings, claim: Claim) -> tuple[Path, SavedPolicy]:
    if source.endswith(".pt"):
        raise pytorch_refusal(Path(source))
    copy = os.environ.get(COPY_VARIABLE)
    found, policy = find_policy(copy or source, claim.results_dir)
    path = Path(source) if copy else found
    if path.is_relative_to(claim.folder.path):
        raise RunStateError(
            f"The run '{claim.run_id}' cannot replace the run it starts from. Choose another --run-id."
        )
    before, now = policy.settings.behavior.network_settings, settings.behavior.network_settings
    for key in ("normalize", "activation"):  # these change what weights mean, but not their shapes
        if (used := getattr(before, key)) != getattr(now, key):
            raise SettingsError(
                f"The weights in {path} were trained with network_settings.{key}: {used}. Use the same."
            )
    log.info("Starting from the weights in %s.", path)
    return path, policy


def _compare_heads(saved: SavedPolicy, parts: Parts) -> None:
    """Two heads can have weights of one shape, and read them differently."""
    heads = saved.actor.head, parts.trainer.actor.head
    before, now = saved.settings.behavior.trainer_type, parts.settings.behavior.trainer_type
    if heads[0] == heads[1]:
        return
    if saved.actor.spaces.continuous:
        raise SettingsError(
            f"The saved policy has {before}'s {heads[0]} head, and {now} has a {heads[1]} one, in which the "
            f"same weights give other actions. Use trainer_type: {before}, or start with new weights."
        )
    if "greedy" in heads:
        outputs = ["action values" if head == "greedy" else "logits" for head in heads]
        log.warning(
            "The saved policy's head gives %s, and %s reads them as %s, so its skill may soon be lost. "
            "To keep it, use trainer_type: %s.",
            *(outputs[0], now, outputs[1], before),
        )
