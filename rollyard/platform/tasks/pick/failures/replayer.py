"""Makes failure number i from a store of episodes."""

from collections import Counter

import numpy as np

from rollyard.platform.core.episode import SIMULATOR, Episode, EpisodeInfo, Perturbation, ViewTrack
from rollyard.platform.core.seeding import random_stream, stable_id
from rollyard.platform.core.task import task_of
from rollyard.platform.failures.config import family_of
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.rollout.events import find_events
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.storage.episodes import EpisodeStore, pack_episodes
from rollyard.platform.storage.part import Contents
from rollyard.platform.tasks.pick.failures.families import MAKERS
from rollyard.platform.tasks.pick.failures.source import Replay, Source
from rollyard.platform.worlds.mujoco.renderer import renderer_of

_SOURCES_PER_REPLAY = 10


class GraspJob(ReplayJob):
    def start(self) -> "Replayer":
        return Replayer(self)


class Replayer:
    def __init__(self, job: ReplayJob) -> None:
        self._config = job.config
        self._episodes = EpisodeStore(job.source)
        self._catalogue = Catalogue.of_store(job.source)
        self._sources = job.indexes
        self._renderer = renderer_of(job.backend)

    def produce(self, units: range) -> Contents:
        counts: Counter[str] = Counter()
        return pack_episodes([each for unit in units for each in self._make(unit, counts)], counts)

    def _make(self, unit: int, counts: Counter[str]) -> list[Episode]:
        """Try one source after another until physics gives a failure of this unit's family."""
        config, spent = self._config, 0
        episodes: list[Episode] = []
        family = family_of(config.mix, unit)

        # A source that a family cannot use is passed over without a replay.
        for attempt in range(_SOURCES_PER_REPLAY * config.attempts):
            index = self._sources[(unit + attempt) % len(self._sources)]
            if not (source := self._source(index)):
                continue
            labels = (source.episode.info.id, config.model_dump(mode="json"), unit, attempt)
            random = random_stream("perturb", config.seed, unit, attempt)
            result = MAKERS[family](source, random, config)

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
            spent += source.runs
            if result.failure or spent >= config.attempts:
                break

        counts[f"kept.{family}"] += len(episodes)
        return episodes

    def _source(self, index: int) -> Source | None:
        return Source(self._episodes.load(index, False), self._catalogue, self._config.threshold)

    def _draw(self, source: Source, replay: Replay, name: str, change: Perturbation) -> Episode:
        simulation, times = replay.simulation, source.episode.times
        assert simulation
        case, reference = simulation.case, None
        states = replay.truth.integration_state
        if case.goals[0].pictured:
            simulation.show(states[0])
            reference = self._renderer.portrait(simulation, case.goals[0].referents[0])
        frames = self._renderer.film(simulation, map(simulation.show, states))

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
        views = {view: ViewTrack(times, np.stack([f[view] for f in frames])) for view in frames[0]}
        tracks = (replay.measured, replay.executed, None, replay.truth)
        progress = task_of(case).progress(case, replay.measured, replay.truth)
        return Episode(info, times, views, *tracks, reference, progress=progress)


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
