"""Makes failures in any world that runs an episode again exactly, from its seed and its actions."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rollyard.platform.core.embodiment import Channel, Embodiment
from rollyard.platform.core.episode import (
    ROBOSUITE,
    SIMULATOR,
    ArmTrack,
    Conduct,
    Episode,
    EpisodeInfo,
    Outcome,
    Perturbation,
)
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.observation import ArmState, Observation
from rollyard.platform.core.seeding import random_stream, stable_id
from rollyard.platform.core.world import Drawing, Verdict, World
from rollyard.platform.failures.config import family_of
from rollyard.platform.failures.corrections import as_correction, takeover_frames
from rollyard.platform.failures.job import ReplayJob
from rollyard.platform.failures.seeded.families import Actions, Change, changed
from rollyard.platform.failures.seeded.takeover import taught_after
from rollyard.platform.rollout.diagnosis.labels import departure, with_failure
from rollyard.platform.rollout.events import find_events
from rollyard.platform.storage.episodes import EpisodeStore, Summary, pack_episodes
from rollyard.platform.storage.part import Contents

_SOURCES_PER_REPLAY = 10
_MOST_REST = 1000  # steps after the last action, in which a replay may still succeed
_REST_KEPT = 0.3  # s of them, in the stored episode


def replays_from_seed(summary: Summary) -> bool:
    """Whether it is a success in an environment."""
    is_other = summary.simulator not in ("", SIMULATOR) and not summary.simulator.startswith(
        ROBOSUITE
    )
    return is_other and summary.origin == "simulated" and summary.success and summary.frames > 1


def changeable_channels(robot: Embodiment) -> tuple[Channel, ...]:
    """Of a robot that follows waypoints, they are its hand's position and opening."""
    if robot.action_size:
        return tuple(each for each in robot.action if each.track == "vector")
    return Channel(name="position", size=3, meaning="absolute"), Channel(
        name="opening", kind="gripper"
    )


@dataclass(frozen=True)
class SeedJob(ReplayJob):
    open_world: Callable[[], World]

    def start(self) -> "SeedReplayer":
        return SeedReplayer(self)


@dataclass(frozen=True)
class _Source:
    episode: Episode
    actions: Actions

    def command(self, step: int, row: np.ndarray) -> ArmState:
        stored = self.episode.executed.at(min(step + 1, len(self.actions)))
        if self.episode.embodiment.action_size:
            return replace(stored, vector=row)
        return replace(stored, tcp=np.append(row[:3], stored.tcp[3:]), gripper=float(row[3]))


class SeedReplayer:
    def __init__(self, job: SeedJob) -> None:
        self._config, self._sources = job.config, job.indexes
        self._episodes, self._world = EpisodeStore(job.source), job.open_world()
        self._exact: dict[int, np.ndarray] = {}  # the actions that have given each source again

    def produce(self, units: range) -> Contents:
        counts: Counter[str] = Counter()
        return pack_episodes([each for unit in units for each in self._make(unit, counts)], counts)

    def _make(self, unit: int, counts: Counter[str]) -> list[Episode]:
        """Try one source after another until the world gives a failure of this unit's family."""
        config, family, spent = self._config, family_of(self._config.mix, unit), 0
        episodes: list[Episode] = []
        for attempt in range(_SOURCES_PER_REPLAY * config.attempts):
            source = self._source(self._sources[(unit + attempt) % len(self._sources)])
            random = random_stream("perturb", config.seed, unit, attempt)
            if not (change := changed(family, source.actions, random)):
                continue

            # The robot rests until the time is up, so that to be late is not to fail.
            seen, verdict = self._run(source, change.rows, _MOST_REST, "nothing")
            failed, spent = verdict.outcome != Outcome.SUCCESS, spent + 1
            counts.update({f"replays.{family}": 1, f"failures.{family}": int(failed)})
            if failed or (family == "offset" and config.keep_near_misses and not episodes):
                name = stable_id(source.episode.info.id, config.identity, unit, attempt)
                episodes.append(self._record(name, source, family, change, seen, verdict))
                counts[f"kept.{family}"] += 1
                if failed and config.corrections:
                    episodes += self._corrected(episodes[-1], source, change, counts)
            if failed or spent >= config.attempts:
                break

        return episodes

    def _source(self, index: int) -> _Source:
        episode = self._episodes.load(index, images=False)
        channels = changeable_channels(episode.embodiment)
        if index not in self._exact:
            self._exact[index] = self._exact_actions(episode, channels)
        return _Source(episode, Actions(channels, self._exact[index]))

    def _exact_actions(self, episode: Episode, channels: Sequence[Channel]) -> np.ndarray:
        track = episode.executed
        rows = track.vector if episode.embodiment.action_size else None
        rows = (np.column_stack([track.tcp[:, 0, :3], track.gripper]) if rows is None else rows)[1:]

        # A store widens float32 actions that lie beside others, and a world may tell the two apart.
        narrow = rows.astype(np.float32)
        for each in (
            [rows, narrow] if rows.dtype != narrow.dtype and (rows == narrow).all() else [rows]
        ):
            replay = self._run(_Source(episode, Actions(channels, each)), each, 0, "nothing")
            if not (difference := _difference(episode, *replay)):
                return each
        raise _inexact(episode, f"with no change, {difference}")

    def _run(
        self, source: _Source, rows: np.ndarray, rest: int, drawing: Drawing
    ) -> tuple[list[Observation], Verdict]:
        case, world = source.episode.info.case, self._world
        rest = min(rest, round(case.time_limit / case.period) - len(rows))
        all_rows = [*rows, *[source.actions.at_rest(rows[-1])] * rest]
        world.drawing = drawing
        first = world.reset({0: case})[0]
        later = world.step({0: [source.command(*each) for each in enumerate(all_rows)]})[0]
        return [first, *later], world.score([0])[0]

    def _record(
        self,
        name: str,
        source: _Source,
        family: str,
        change: Change,
        tried: Sequence[Observation],
        verdict: Verdict,
    ) -> Episode:
        """Runs it again, with pictures. A failure is kept without most of its wait."""
        info, failed = source.episode.info, verdict.outcome != Outcome.SUCCESS
        rest = round(_REST_KEPT / info.case.period) if failed else _MOST_REST
        seen, kept = self._run(source, change.rows, rest, "for_record")
        if not _same_states(seen, ArmTrack.of([each.state for each in tried[: len(seen)]])).all():
            raise _inexact(source.episode, "the same changed actions led to two different states")

        start = int((change.rows != source.actions.rows).any(axis=1).argmax())
        made = EpisodeInfo(
            id=name,
            origin="replayed",
            policy=info.policy,
            case=info.case,
            # The source shows that this world speaks of success when it happens.
            outcome=Outcome.FAILED if verdict.outcome == Outcome.UNJUDGED else verdict.outcome,
            perturbation=Perturbation(
                source=info.id,
                family=family,
                start_frame=start,
                verified=failed,
                figures=change.figures,
            ),
            collisions=kept.collisions,
            figures=dict(kept.figures),
            simulator=info.simulator,
        )
        episode = Episode.recorded(made, seen, None, kept.truth, Conduct())
        events = find_events(info.case, episode.times, episode.executed, kept.truth)
        made = made.model_copy(update={"events": events})
        episode = replace(episode, info=made, channels=kept.channels, progress=kept.progress)
        return with_failure(episode, departure(episode, source.episode, start) if failed else None)

    def _corrected(
        self, failed: Episode, source: _Source, change: Change, counts: Counter[str]
    ) -> list[Episode]:
        """The world's teacher takes over, within what is left of the world's own time."""
        info, world = failed.info, self._world
        rows = [*change.rows, *[source.actions.at_rest(change.rows[-1])] * len(failed)]
        for frame in takeover_frames(failed):
            commands = [source.command(*each) for each in enumerate(rows[:frame])]
            world.drawing = "nothing"
            if taught_after(commands, world, info.case)[1].outcome == Outcome.SUCCESS:
                world.drawing = "for_record"
                seen, verdict = taught_after(commands, world, info.case)
                made = info.model_copy(
                    update={"outcome": verdict.outcome, "figures": verdict.figures}
                )
                episode = Episode.recorded(made, seen, None, None, Conduct())
                events = find_events(info.case, episode.times, episode.executed, None)
                made = made.model_copy(update={"events": events})
                episode = replace(
                    episode, info=made, channels=verdict.channels, progress=verdict.progress
                )
                return [as_correction(episode, failed, frame, counts)] if made.success else []
        return []


def _difference(episode: Episode, seen: Sequence[Observation], verdict: Verdict) -> str | None:
    """Pictures are left out, since two renderers never draw quite alike."""
    count = min(len(seen), len(episode))
    same = {"the robot's state": _same_states(seen[:count], episode.measured)}
    for name in episode.channels.keys() & verdict.channels.keys():
        same[f"'{name}'"] = _same_rows(
            verdict.channels[name][:count], episode.channels[name][:count]
        )
    if steps := sorted((int(each.argmin()), name) for name, each in same.items() if not each.all()):
        return f"{steps[0][1]} differs at step {steps[0][0]}"
    if len(seen) != len(episode):
        return f"it ended after {len(seen) - 1} steps, not {len(episode) - 1}"
    return None if verdict.outcome == Outcome.SUCCESS else "it did not succeed again"


def _same_states(seen: Sequence[Observation], track: ArmTrack) -> np.ndarray:
    def numbers(states: ArmTrack) -> np.ndarray:
        arrays = (states.joints, states.tcp, states.gripper, states.vector)
        return np.hstack([x.reshape(len(x), x[0].size) for x in arrays if x is not None])

    return _same_rows(
        numbers(ArmTrack.of([each.state for each in seen])), numbers(track)[: len(seen)]
    )


def _same_rows(one: np.ndarray, two: np.ndarray) -> np.ndarray:
    if one.shape != two.shape:
        return np.zeros(1, bool)
    return np.isclose(one, two, 0, 0, equal_nan=True).all(axis=tuple(range(1, one.ndim)))


def _inexact(episode: Episode, finding: str) -> RollyardError:
    info = episode.info
    return RollyardError(
        f"{info.simulator} does not replay exactly, so no failure can be put down to a change. In "
        f"episode {info.id} (seed {info.case.seed}), {finding}. Make all of its randomness follow "
        "from the seed of `reset`, and use the config, versions and kind of machine that "
        "collected it."
    )
