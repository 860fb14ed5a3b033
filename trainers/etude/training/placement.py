"""Where a run's environments are stepped: in this process, in workers, or on Ray."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

from etude.cluster.connection import connected
from etude.cluster.shipping import Shipment, pack
from etude.environments.adapters.choosing import VECTORIZED
from etude.environments.backends import open_environments
from etude.environments.lanes import Environments, EnvSpec, EpisodeStart
from etude.environments.pool import WorkerPool
from etude.errors import SettingsError
from etude.networks.actor import Actor
from etude.runs.claim import Claim
from etude.sampling.interference import copies_interfere
from etude.sampling.local import LocalSampler
from etude.sampling.records import Sampler
from etude.sampling.vector import VectorSampler
from etude.settings import Settings
from etude.training.unity import UnityGame


@contextmanager
def on_cluster(settings: Settings, claim: Claim, players: Iterable[Actor]) -> Iterator[Shipment | None]:
    """If the run samples on Ray, connect, and give the code that the actors need."""
    own = settings.env_settings
    if own.ray is None:
        yield None
        return
    if not 1 <= own.num_workers <= own.num_envs:
        raise SettingsError(
            f"On Ray, --num-workers is the number of actors, and each needs an environment. It is "
            f"{own.num_workers}, and must be from 1 to --num-envs, which is {own.num_envs}."
        )
    encoders = [it.torso.encoder for it in players if it.torso.encoder]  # of other runs, with their own code
    code = pack([settings], claim.results_dir, [folder for it in encoders for folder in it.folders])
    with connected(own.ray, own.num_workers):
        yield code


def sampler_factory(
    settings: Settings,
    spec: EnvSpec,
    actors: Mapping[str, Actor],
    code: Shipment | None,
    game: UnityGame | None,
    check_interrupt: Callable[[], None],
) -> AbstractContextManager[Callable[[], Sampler]]:
    """Gives what makes a sampler, at the start and after each loss of a worker."""
    own = settings.env_settings
    if game:
        return nullcontext(unity_sampler(game, spec, actors, check_interrupt))
    if code is not None:
        from etude.sampling.remote import sampling_on_ray

        return sampling_on_ray(settings, spec, actors, code, check_interrupt)

    def local() -> Sampler:
        if spec.batched in VECTORIZED:
            return VectorSampler(spec, actors, own.num_envs, check_interrupt)
        if spec.batched:
            from etude.compiled.sampler import CompiledSampler

            return CompiledSampler(spec, actors, own.num_envs, check_interrupt)
        environments = _environments(spec, own.num_envs, own.num_workers, own.timeout_wait)
        return LocalSampler(environments, spec, actors, range(own.num_envs), own.num_envs, check_interrupt)

    return nullcontext(local)


def unity_sampler(
    game: UnityGame, spec: EnvSpec, actors: Mapping[str, Actor], check_interrupt: Callable[[], None]
) -> Callable[[], Sampler]:
    from etude.sampling.unity import UnitySampler

    return partial(UnitySampler, game.environments, spec, actors, check_interrupt)


def interference(
    settings: Settings, spec: EnvSpec, actors: Mapping[str, Actor], start: EpisodeStart
) -> tuple[bool, bool]:
    """Whether training's copies disturb each other, and whether they disturb evaluation's."""
    if spec.batched:
        return False, False
    own = settings.env_settings
    crowded = own.num_envs > max(1, own.num_workers) and not own.ray  # the driver may be unable to step one
    beside_evaluation = bool(settings.evaluation) and not own.num_workers
    open_two = partial(_environments, spec, 2, min(1, own.num_workers), own.timeout_wait)
    interfere = (crowded or beside_evaluation) and copies_interfere(spec, actors, start, open_two)
    return crowded and interfere, beside_evaluation and interfere


def _environments(spec: EnvSpec, count: int, workers: int, timeout: float) -> Environments:
    return WorkerPool(spec, count, workers, timeout) if workers else open_environments(spec, range(count))
