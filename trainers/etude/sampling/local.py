"""The one stepping loop: act, step, record and reset, with the policies in this process."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from time import perf_counter

import numpy as np

from etude.core.episode import Episode, EpisodeReport, TeamReport
from etude.core.seeding import Stream, behavior_seed, reset_seed
from etude.environments.adapters.choosing import VECTORIZED
from etude.environments.checks import Fault
from etude.environments.generators import globals_kept, seed_globals
from etude.environments.lanes import Environments, EnvSpec, FinalInfo, TeamResult
from etude.errors import TrainingError
from etude.networks.actor import Actor
from etude.sampling.acting import Acting, NetworkActing
from etude.sampling.episode_log import Decisions, EpisodeLog
from etude.sampling.opponents import SelfPlayActing
from etude.sampling.recorders import Recorder, blank_lanes, make_recorder
from etude.sampling.records import (
    EpisodePlan,
    LaneState,
    Opponents,
    Player,
    Request,
    Sample,
    SamplerState,
    Script,
)
from etude.sampling.restoring import Replayer
from etude.sampling.scripts import ScriptedActing

_IDLE_TICKS = 1000  # a game in which nobody decides must still let the run save and stop
_NOISE_TICKS = 16  # for which a snapshot draws at once, as it may act for only a few


class LocalSampler:
    """A `Sampler` over `share` of a run's `total` environments. It does their resets itself."""

    def __init__(
        self,
        environments: Environments,
        spec: EnvSpec,
        actors: Mapping[str, Actor],
        share: range,
        total: int,
        watch: Callable[[], None],
    ) -> None:
        """`watch` is called after each tick and each reset, and may raise a request to stop."""
        self.exact = True
        self._environments = environments
        self._spec = spec
        self._actors = actors
        self._share = share
        self._total = total
        self._watch = watch
        self._quota = lru_cache(1)(self._own_quota)  # an iteration may be a single tick
        self._lanes = {name: len(buffers.rewards) for name, buffers in environments.buffers.items()}
        seeds = {name: behavior_seed(spec.seed, name, len(actors)) for name in actors}
        self._noise = {name: Stream(seed, "acting", share.start) for name, seed in seeds.items()}
        self._opponents_noise = {name: Stream(seed, "opponents", share.start) for name, seed in seeds.items()}
        self._logged = {} if spec.batched else spec.spaces  # only steps that can be played again
        self._scripts: dict[tuple[str, Script], ScriptedActing] = {}  # by behavior

    def begin(self, plan: EpisodePlan, steps: int, after: SamplerState | None = None) -> SamplerState:
        numbers = [log.number + 1 for log in after.logs] if after else [0] * len(self._share)
        logs = self._reset(enumerate(numbers), plan, steps)
        return SamplerState(after.ticks if after else 0, tuple(logs.values()), self._blank_lanes())

    def restore(self, state: SamplerState, plan: EpisodePlan, steps: int) -> SamplerState:
        replayer, logs = Replayer(self._environments, self._spec, state), list(state.logs)
        try:
            lost = replayer.play(self._watch)
        except Fault as fault:
            raise self._failure(fault, logs[fault.index], replayer.ticks, steps) from fault
        if not lost:
            return state
        self.exact = False
        numbers = [(index, logs[index].number + 1) for index in lost]
        for index, log in self._reset(numbers, plan, steps).items():
            logs[index] = log
        anew, lanes = np.isin(range(len(logs)), lost), self._blank_lanes()
        for name, blank in lanes.items():
            lanes[name] = blank.taking(state.lanes[name], np.repeat(~anew, self._spec.seats(name)))
        return SamplerState(state.ticks, tuple(logs), lanes)

    def sample(self, state: SamplerState, request: Request) -> Sample:
        for player in request.players.values():
            if player.script and not player.deterministic:
                with globals_kept():  # what it draws from them then repeats, with no state to save
                    seed_globals(reset_seed(self._spec.seed, "scripts", self._share.start, state.ticks))
                    return self._sample(state, request)
        return self._sample(state, request)

    def _sample(self, state: SamplerState, request: Request) -> Sample:
        recorders: dict[str, Recorder] = {}
        self_play: dict[str, SelfPlayActing] = {}
        playing = []
        wanted, fewest_ticks, most_ticks = self._quota(*request.steps_wanted.items())
        for name, buffers in self._environments.buffers.items():
            acting, learning = self._acting(name, request.players[name], state.ticks, fewest_ticks), None
            if name in request.opponents:
                acting = self_play[name] = self._against(name, acting, request.opponents[name], state)
                learning = acting.learning
            recorders[name] = make_recorder(
                self._spec, name, buffers, state.lanes[name], fewest_ticks, learning
            )
            playing.append((recorders[name], acting))
        logs, began = list(state.logs), [0] * len(state.logs)  # the tick from which each log is behind
        episodes: list[EpisodeReport] = []
        teams: list[TeamReport] = []
        ticks, stepping, goes_on = 0, 0.0, True
        while goes_on and ticks < most_ticks:
            for recorder, acting in playing:
                recorder.act(acting)
            started = perf_counter()
            try:
                ended, over, results = self._environments.step()
            except Fault as fault:
                age = self._age(fault.index, logs[fault.index], ticks - began[fault.index], recorders) + 1
                steps = self._steps(request, recorders) + self._total
                raise self._failure(fault, logs[fault.index], age, steps) from fault
            ticks += 1
            self._watch()
            for recorder, _ in playing:
                recorder.record(bool(ended))
            for final in ended:
                report = self._report(final, recorders[final.behavior], logs[final.environment], ticks)
                if final.behavior not in self_play or self_play[final.behavior].learning[final.lane]:
                    episodes.append(report)
            if over:
                for result in results:
                    teams += self._team_reports(result, logs[result.environment], ticks, self_play)
                numbers = [(index, logs[index].number + 1) for index in over]
                new = self._reset(numbers, request.plan, self._steps(request, recorders))
                for index, log in new.items():
                    logs[index], began[index] = log, ticks
                for name, own in self_play.items():
                    self._seat(name, own, new)
                goes_on = len(new) == len(over)
            stepping += perf_counter() - started
            for name, count in wanted:
                if recorders[name].steps >= count:
                    goes_on = False
            for name in self_play:
                own_part = request.opponents[name].steps_wanted * len(self._share)
                if recorders[name].opponent_steps * self._total >= own_part:
                    goes_on = False
        for index, first in enumerate(began if self._logged else ()):
            if first < ticks:
                news = {name: recorder.since(first, index) for name, recorder in recorders.items()}
                logs[index] = logs[index].extended(ticks - first, news)
        lanes, rollouts = {}, {}
        for name, recorder in recorders.items():
            lanes[name], rollouts[name] = recorder.state(), recorder.trajectory()
        after = SamplerState(state.ticks + ticks, tuple(logs), lanes)
        opponent_steps = {name: recorders[name].opponent_steps for name in self_play}
        return Sample(rollouts, episodes, after, stepping, teams, opponent_steps)

    def close(self) -> None:
        self._environments.close()

    def _acting(self, name: str, player: Player, first_tick: int, ticks: int) -> Acting:
        if player.script is None:
            rng = self._noise[name].at(first_tick * self._total)
            return NetworkActing(self._actors[name], player, rng, ticks, self._lanes[name])
        if (name, player.script) not in self._scripts:
            self._scripts[name, player.script] = ScriptedActing(player.script, self._spec.spaces[name])
        return self._scripts[name, player.script]

    def _against(
        self, name: str, learner: Acting, opponents: Opponents, state: SamplerState
    ) -> SelfPlayActing:
        rng, lanes = self._opponents_noise[name].at(state.ticks * self._total), self._lanes[name]

        def snapshot(number: int) -> Acting:
            return NetworkActing(
                self._actors[name], Player(opponents.snapshots[number]), rng, _NOISE_TICKS, lanes
            )

        acting = SelfPlayActing(name, lanes, learner, snapshot)
        self._seat(name, acting, dict(enumerate(state.logs)))
        return acting

    def _seat(self, name: str, acting: SelfPlayActing, logs: Mapping[int, EpisodeLog]) -> None:
        """For the games that these environments now have."""
        for index, log in logs.items():
            acting.seat(self._spec.lanes_of(name, index), self._spec.teams_of(name), log.pairing)

    def _own_quota(self, *steps_wanted: tuple[str, int]) -> tuple[list[tuple[str, int]], int, int]:
        """This share's part of the steps, the fewest ticks that can give them, and the most to try."""
        wanted = [(name, math.ceil(count * len(self._share) / self._total)) for name, count in steps_wanted]
        fewest_ticks = min(math.ceil(count / self._lanes[name]) for name, count in wanted)
        return wanted, fewest_ticks, max(count for _, count in wanted) + _IDLE_TICKS

    def _steps(self, request: Request, recorders: Mapping[str, Recorder]) -> int:
        """The run's, if the other shares have gone as far as this one."""
        own = sum([recorders[name].steps for name in request.steps_wanted])
        return request.steps + own * self._total // len(self._share)

    def _report(self, final: FinalInfo, recorder: Recorder, log: EpisodeLog, tick: int) -> EpisodeReport:
        buffers, draw = self._environments.buffers[final.behavior], (final.conditions or log).draw
        flags = buffers.terminated.item(final.lane), buffers.truncated.item(final.lane)
        (reward, length), number = recorder.end(final.lane), self._share[final.environment]
        episode = Episode(
            reward, length, *flags, final.info, draw.values, number, final.behavior, final.agent
        )
        return EpisodeReport(episode, draw, final.watched, tick, final.game)

    def _team_reports(
        self, result: TeamResult, log: EpisodeLog, tick: int, self_play: Collection[str]
    ) -> list[TeamReport]:
        began = result.conditions or log
        learns = began.pairing is not None and began.pairing.team == result.team
        return [
            TeamReport(
                name,
                result.team,
                result.outcome,
                result.terminated,
                result.group_reward,
                began.draw,
                self._share[result.environment],
                tick,
                began.pairing,
                game=result.game,
            )
            for name in result.behaviors
            if learns or name not in self_play
        ]

    def _reset(
        self, numbers: Iterable[tuple[int, int]], plan: EpisodePlan, steps: int
    ) -> dict[int, EpisodeLog]:
        """Start those of the episodes with these (index, episode number) that the plan has."""
        logs = {}
        for index, number in numbers:
            if start := plan.start(self._share[index], number, steps):
                decisions = {
                    name: Decisions(bytearray(), 0, (0,) * (len(spaces.observations) + 1))
                    for name, spaces in self._logged.items()
                }
                logs[index] = EpisodeLog(
                    number, *start, None, 0, decisions, plan.pairing(self._share[index], number)
                )
        if not logs:
            return logs
        try:
            states = self._environments.reset({index: log.start for index, log in logs.items()})
        except Fault as fault:
            raise self._failure(fault, logs[fault.index], 0, steps) from fault
        for index, state in states.items():
            if state is not None:
                logs[index] = logs[index]._replace(env_state=state)
        self._watch()
        return logs

    def _blank_lanes(self) -> dict[str, LaneState]:
        return {
            name: blank_lanes(self._spec, name, buffers, self._actors[name].blank_memory(self._lanes[name]))
            for name, buffers in self._environments.buffers.items()
        }

    def _age(self, index: int, log: EpisodeLog, unlogged: int, recorders: Mapping[str, Recorder]) -> int:
        """The ticks that an environment's episode has taken."""
        if self._logged:
            return log.ticks + unlogged
        return max(int(recorder.state().lengths[index]) for recorder in recorders.values())

    def _failure(self, fault: Fault, log: EpisodeLog, tick: int, steps: int) -> TrainingError:
        return failure(self._spec, self._share[fault.index], fault, log, tick, steps)


def failure(
    spec: EnvSpec, number: int, fault: Fault, log: EpisodeLog, tick: int, steps: int
) -> TrainingError:
    seed = "" if spec.batched in VECTORIZED else f"seed {log.seed} and "  # those seed their own episodes
    return TrainingError(
        f"Environment {number} ({spec.env_config.env}) {fault.what}\n"
        f"This was at step {steps} of the run, step {tick} of episode {log.number}, with {seed}"
        f"parameters {log.draw.values}.\n{fault.details}".rstrip()
    )
