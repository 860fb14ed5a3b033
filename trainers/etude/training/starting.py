"""A run that starts at step 0, with new weights or with those of another run."""

import logging
import secrets
from pathlib import Path

from etude.errors import RunStateError, SettingsError
from etude.inference.saved import SavedPolicy, find_policy, pytorch_refusal
from etude.runs.archive import Unstorable, check_storable
from etude.runs.claim import Claim
from etude.settings import Settings
from etude.training.changes import with_seed
from etude.training.parts import Parts
from etude.training.state import Period, RunState, Totals

log = logging.getLogger(__name__)


class Fresh:
    def __init__(self, settings: Settings, claim: Claim) -> None:
        source = settings.initial_policy
        self._settings = settings
        self.saved = _initial_policy(source, settings, claim) if source else None

    def settings(self) -> Settings:
        return with_seed(self._settings, secrets.randbits(31))

    def state(self, parts: Parts) -> RunState:
        position = parts.sampler.begin(parts.curriculum.distribution, 0)
        try:
            check_storable([history.env_state for history in position.histories])
        except Unstorable as error:
            raise SettingsError(f"In what the environment's get_state returned, {error}.") from error
        trainer = parts.trainer.start(self.saved.weights if self.saved else None)
        return RunState(
            Totals(), Period(), trainer, position, parts.curriculum.get_state(), parts.callbacks.get_state(0)
        )


def _initial_policy(source: str, settings: Settings, claim: Claim) -> SavedPolicy:
    if source.endswith(".pt"):
        raise pytorch_refusal(Path(source))
    path, policy = find_policy(source, claim.results_dir)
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
    return policy
