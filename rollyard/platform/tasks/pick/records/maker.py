"""All the records of one episode."""

from collections import Counter

import numpy as np

from rollyard.platform.core.episode import CUT_SHORT, Episode
from rollyard.platform.records.config import RecordConfig
from rollyard.platform.records.quality import record_fault, sound_records
from rollyard.platform.records.record import Record
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.case import PickCase
from rollyard.platform.tasks.pick.records.bridge import bridge_records
from rollyard.platform.tasks.pick.records.trajectory import TrajectoryRecords
from rollyard.platform.tasks.pick.success import MISS_THRESHOLD, physical_outcome


def records_of(
    episode: Episode,
    catalogue: Catalogue,
    config: RecordConfig,
    random: np.random.Generator,
    counts: Counter[str],
) -> list[Record]:
    maker = TrajectoryRecords(episode, catalogue, config, random, counts)
    moments = sound_records(episode, maker.own(), counts)
    questions = [
        b for moment in moments for b in bridge_records(episode, moment, catalogue, random)
    ]
    paths = maker.with_pairs(moments)
    # The halves of a pair stand or fall together.
    if any(record_fault(episode, record) for record in paths if record.pair):
        counts["filtered_records.no_counterfactual"] += 1
        paths = moments
    return paths + questions


def flaw_of(episode: Episode) -> str | None:
    """In a success the lift follows a closing, and every outcome is the one that physics gives."""
    info = episode.info
    if episode.truth is None:
        return None
    closings, lifts = info.frames_of("close"), info.frames_of("lifted")
    if info.success and not (closings and lifts and closings[0] < lifts[-1]):
        return "event_order"

    threshold = info.perturbation.figures["threshold"] if info.perturbation else MISS_THRESHOLD
    case, tcp = PickCase.of(info.case), episode.measured.tcp[:, 0]
    outcome = physical_outcome(case, episode.times, tcp, episode.truth, threshold)
    return None if info.outcome in (outcome, *CUT_SHORT) else "label"
