"""Replays recorded episodes in a world model, for its calibration."""

from dataclasses import dataclass

from rollyard.actors.environments.learned import Learned
from rollyard.platform.evaluation.trust.replay_row import TABLE, VIDEO
from rollyard.platform.records.exposure import TABLE as NOTES
from rollyard.platform.records.exposure import ExposureRow
from rollyard.platform.storage.digest import digest_bytes
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.part import Contents, Entry
from rollyard.platform.storage.tables import to_table
from rollyard.platform.worlds.mujoco.render_backend import Backend


@dataclass(frozen=True)
class WorldReplayJob:
    world: Learned
    episodes: tuple[tuple[Location, int], ...]  # each one's store and index
    videos: int  # the first so many keep theirs
    lpips: bool
    device: str
    backend: Backend = "osmesa"  # nothing is rendered

    def start(self) -> "WorldReplayer":
        return WorldReplayer(self)


class WorldReplayer:
    def __init__(self, job: WorldReplayJob) -> None:
        from rollyard.models.world.likeness import Comparer
        from rollyard.models.world.replays import Replays

        self._job = job
        self._stores = {root: EpisodeStore(root) for root in {root for root, _ in job.episodes}}
        self._replays = Replays(job.world.imagination(job.device), Comparer(job.lpips, job.device))

    def produce(self, units: range) -> Contents:
        places = (self._job.episodes[unit] for unit in units)
        episodes = (self._stores[root][index] for root, index in places)
        resampling = self._job.world.card.resampling
        resampled = [resampling(each.info.case).episode(each) for each in episodes]
        found = self._replays.measure(resampled)

        entries = []
        for row, video in found:
            digest = digest_bytes(row.model_dump_json().encode())
            entries.append(Entry(id=row.id, frames=len(video), digest=digest, state_digest=digest))
        kept = found[: max(self._job.videos - units.start, 0)]
        videos = {VIDEO + row.id: video for row, video in kept}
        notes = [ExposureRow.noting(each, records=False, clips=True) for each in resampled]
        tables = {TABLE: to_table([row for row, _ in found]), NOTES: to_table(notes)}
        return Contents(videos, tables, entries)
