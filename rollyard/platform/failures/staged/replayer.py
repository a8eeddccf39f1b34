"""Makes failure number i from a store of episodes, and its correction."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import (
    SIMULATOR,
    Episode,
    EpisodeInfo,
    Outcome,
    Perturbation,
    ViewTrack,
)
from rollyard.platform.core.seeding import pick, random_stream, stable_id
from rollyard.platform.core.task import Task, task_of
from rollyard.platform.failures.config import family_of
from rollyard.platform.failures.corrections import as_correction, takeover_frames
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.failures.staged.source import Replay, Source
from rollyard.platform.failures.staged.sources import FAMILIES, errands_in
from rollyard.platform.failures.staged.takeover import taken_over
from rollyard.platform.rollout.case_list import UserTasks
from rollyard.platform.rollout.diagnosis.labels import explained
from rollyard.platform.rollout.events import find_events
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import EpisodeStore, pack_episodes
from rollyard.platform.storage.part import Contents
from rollyard.platform.worlds.mujoco.render_backend import drawn_by
from rollyard.platform.worlds.mujoco.renderer import renderer_of
from rollyard.platform.worlds.mujoco.simulation import Simulation, is_plausible

_SOURCES_PER_REPLAY = 10


@dataclass(frozen=True)
class StagedJob(ReplayJob):
    by_family: Mapping[str, tuple[int, ...]] = field(default_factory=dict)  # some of `indexes`
    tasks: UserTasks = field(default_factory=UserTasks)

    def start(self) -> "Replayer":
        return Replayer(self)


class Replayer:
    def __init__(self, job: StagedJob) -> None:
        self._job, self._config, self._tasks = job, job.config, job.tasks.made()
        self._episodes = EpisodeStore(job.source)
        self._catalogue = Catalogue.of_store(job.source)
        self._renderer = renderer_of(job.backend)

    def produce(self, units: range) -> Contents:
        counts: Counter[str] = Counter()
        made = (each for unit in units for each in self.make(unit, counts))
        return pack_episodes([each.drawn_by(drawn_by(self._job.backend)) for each in made], counts)

    def make(self, unit: int, counts: Counter[str]) -> list[Episode]:
        """Try one source after another until physics gives a failure of this unit's family."""
        config, spent = self._config, 0
        episodes: list[Episode] = []
        family, total = family_of(config.mix, unit), len(self._job.indexes)
        sources = self._job.by_family.get(family, self._job.indexes)
        first = unit % total * len(sources) // total

        # A source that a family cannot use is passed over without a replay.
        for attempt in range(_SOURCES_PER_REPLAY * config.attempts):
            random = random_stream("perturb", config.seed, unit, attempt)
            if not (
                source := self._source(sources[(first + attempt) % len(sources)], family, random)
            ):
                continue
            labels = (source.episode.info.id, config.identity, unit, attempt)
            result = FAMILIES[family].make(source, random, config)

            replays = [*filter(None, [result.failure]), *result.others]
            counts[f"replays.{family}"] += source.runs
            counts[f"failures.{family}"] += bool(result.failure)
            if family == "offset" and replays:
                centimetres = int(np.linalg.norm(replays[0].change.offset) * 100)
                counts[f"offset_replays.{centimetres}"] += 1
                counts[f"offset_misses.{centimetres}"] += bool(result.failure)

            # At most one near miss for each failure, so that they never crowd the failures out.
            if result.failure or (config.keep_near_misses and not episodes):
                pair = stable_id(*labels) if family == "boundary" else None
                for side, replay in enumerate(replays):
                    change = _describe(source, replay, family, pair, replay is result.failure)
                    episodes.append(self._draw(source, replay, stable_id(*labels, side), change))
                    counts[f"kept.{family}"] += 1
                    if config.corrections and change.verified:
                        episodes += self._corrected(episodes[-1], source.task, counts)
            spent += source.runs
            if result.failure or spent >= config.attempts:
                break
        return episodes

    def _source(self, index: int, family: str, random: np.random.Generator) -> Source | None:
        episode = self._episodes.load(index, False)
        case = SceneCase.of(episode.info.case)
        task = self._tasks.get(case.task_kind) or task_of(case)
        errands = errands_in(case, task, self._catalogue)
        if not (fitting := [each.number for each in errands if FAMILIES[family].fits(each)]):
            return None
        errand = pick(random, fitting) if len(fitting) > 1 else fitting[0]
        return Source(episode, task, self._catalogue, self._config.threshold, errand)

    def _draw(self, source: Source, replay: Replay, name: str, change: Perturbation) -> Episode:
        simulation = replay.simulation
        assert simulation
        case, reference, states = simulation.case, None, replay.truth.integration_state
        if case.goals[0].pictured:
            simulation.show(states[0])
            reference = self._renderer.portrait(simulation, case.goals[0].referents[0])

        times = np.round(case.period * np.arange(len(states)), 9)
        info = EpisodeInfo(
            id=name,
            origin="replayed",
            policy=source.episode.info.policy,
            case=case,
            outcome=replay.outcome,
            events=find_events(case, times, replay.executed, replay.truth),
            perturbation=change,
            simulator=SIMULATOR,
        )
        views = {k: ViewTrack(times, x) for k, x in self._film(simulation, states).items()}
        tracks = (replay.measured, replay.executed, None, replay.truth)
        progress = source.task.progress(case, replay.measured, replay.truth)
        episode = Episode(info, times, views, *tracks, reference, progress=progress)
        return explained(episode, source.task, source.target)

    def _corrected(self, failed: Episode, task: Task, counts: Counter[str]) -> list[Episode]:
        """The teacher has the task's whole time again. It is kept only if that succeeds."""
        assert failed.truth and failed.info.perturbation
        case, outcomes = SceneCase.of(failed.info.case), set()
        for frame in takeover_frames(failed):
            limit = failed.times[frame] + case.time_limit
            made = taken_over(failed, frame, task, self._catalogue, limit)
            assert made.truth
            if made.info.success and is_plausible(made.truth):
                simulation = Simulation(case, self._catalogue)
                tail = self._film(simulation, made.truth.integration_state[frame + 1 :])
                views = {
                    name: ViewTrack(
                        made.times, np.concatenate([view.frames[: frame + 1], tail[name]])
                    )
                    for name, view in failed.views.items()
                }
                return [as_correction(replace(made, views=views), failed, frame, counts)]

            mishap = task.mishap(case, made.measured, made.truth)
            is_lost = mishap and mishap.final and mishap.frame <= frame
            gave_up = made.info.outcome == Outcome.ESCALATED and len(made.info.rounds) == 1
            outcomes.add(bool(is_lost or gave_up))
        counts[f"unrecoverable.{failed.info.perturbation.family}"] += all(outcomes)
        return []

    def _film(self, simulation: Simulation, states: np.ndarray) -> dict[str, np.ndarray]:
        frames = self._renderer.film(simulation, map(simulation.show, states))
        return {view: np.stack([each[view] for each in frames]) for view in frames[0]}


def _describe(
    source: Source, replay: Replay, family: str, pair: str | None, verified: bool
) -> Perturbation:
    return Perturbation(
        source=source.episode.info.id,
        family=family,
        start_frame=replay.start_frame,
        offset=replay.change.target_shift or replay.change.offset,
        pair=pair,
        verified=verified,
        figures={
            "turn": replay.change.turn,
            "threshold": source.threshold,
            "displacement": replay.displacement,
        },
    )
