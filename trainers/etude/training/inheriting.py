"""One paused run taking over what another has learned, as in a population."""

from etude.errors import RunStateError
from etude.runs.checkpoints import Checkpoint, newest_resumable, write_checkpoint
from etude.runs.claim import Claim
from etude.runs.folder import RunFolder
from etude.settings import Settings, for_saving, to_plain
from etude.training.resuming import Resume

# The running episodes come too, since replay, lessons and the league all refer to them.
_INHERITED = ("sampler", "curriculum", "league")


def inherit(claim: Claim, source: RunFolder, settings: Settings) -> None:
    """Rewrite the run's newest checkpoint with the source's state, to be resumed under these settings.

    It keeps its own seed, counts, rows and callbacks. Doing this twice is the same as doing it once.
    """
    with claim:
        own, other = _newest(claim.folder), _newest(source)
        policy, resume, steps = own.policy, own.resume, own.policy["steps"]
        policy["settings"] = to_plain(for_saving(Resume(claim.folder, own, settings).settings()))
        policy["folder"] = str(claim.folder.path)
        resume |= {key: other.resume[key] for key in _INHERITED if key in other.resume}
        resume["exact"] &= other.resume["exact"]
        for name, mine in resume["behaviors"].items():
            theirs = other.resume["behaviors"][name]
            policy["behaviors"][name]["weights"] = other.policy["behaviors"][name]["weights"]
            mine["trainer"] = theirs["trainer"]
            mine["counters"]["latest_rewards"] = theirs["counters"]["latest_rewards"]
            if mine["best"] and mine["best"]["steps"] == steps:  # whose weights are the ones that go
                mine["best"] = None
            if standing := "league" in resume and resume["league"]["behaviors"].get(name):
                for key in ("saved_at", "turn_began_at"):  # which were in the source's steps
                    standing[key] += mine["counters"]["steps"] - theirs["counters"]["steps"]
        write_checkpoint(claim.folder, steps, policy, resume)


def _newest(folder: RunFolder) -> Checkpoint:
    if checkpoint := newest_resumable(folder):
        return checkpoint
    raise RunStateError(f"The population cannot go on, since {folder.path} has lost its checkpoints.")
