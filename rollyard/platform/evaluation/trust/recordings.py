"""Which stored episodes a calibration replays."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rollyard.platform.core.case import Split
from rollyard.platform.core.episode import CUT_SHORT, EpisodeInfo, Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.evaluation.rollout_row import is_idle
from rollyard.platform.records.controls import INTERVAL
from rollyard.platform.records.exposure import Exposure
from rollyard.platform.storage.episodes import EpisodeStore, Summary
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store

LEARNED = "the model was trained on its scene"


@dataclass(frozen=True)
class Recording:
    store: Location
    index: int
    info: EpisodeInfo
    learned: bool
    flaw: str | None  # why a replay of it would tell nothing


def recordings_of(
    stores: Sequence[Store], splits: Sequence[Split], seed: int, rate: float, learned: Exposure
) -> list[Recording]:
    """In random order, with each replay beside its source, so that any prefix holds pairs."""
    families: dict[str, dict[str, Recording]] = defaultdict(dict)
    for store in stores:
        store.require_finished()
        episodes = EpisodeStore(store.root)
        described = zip(episodes.infos(), episodes.summaries(), strict=True)
        for index, (info, summary) in enumerate(described):
            if not splits or info.case.split in splits:
                flaw = _flaw(info, summary, rate) or _stillness(info, episodes, index)
                found = Recording(store.root, index, info, learned.has_seen(info), flaw)
                families[info.source][info.id] = found

    return [
        each
        for source in sorted(families, key=lambda name: stable_id(seed, name))
        for _, each in sorted(families[source].items(), key=lambda x: (x[0] != source, x[0]))
    ]


def replayable(
    found: Sequence[Recording], keep_learned: bool
) -> tuple[list[Recording], dict[str, int]]:
    """With a count of the others, by reason."""
    reasons = [x.flaw or (LEARNED if x.learned and not keep_learned else None) for x in found]
    kept = [each for each, reason in zip(found, reasons, strict=True) if not reason]
    left_out = dict(Counter(filter(None, reasons)))
    if not kept:
        why = "; ".join(f"for {count}, {reason}" for reason, count in left_out.items())
        raise RollyardError(
            f"No episode can be replayed: {why or 'none is of the --split asked for'}. Give other "
            "episodes of the reference world"
            + (", or add --keep-learned." if LEARNED in why else ".")
        )
    return kept, left_out


def _flaw(info: EpisodeInfo, summary: Summary, rate: float) -> str | None:
    if info.origin == "generated":
        return "a world model made it"
    if info.case.disturbed_from_outside:
        return "something moves an object or hides a view"
    # A resampled episode may lose up to half of its rows to a camera's offset.
    if summary.steps_at(rate) <= (2 * INTERVAL + 1 if summary.embodiment else INTERVAL):
        return "it is too short"
    return None


def _stillness(info: EpisodeInfo, episodes: EpisodeStore, index: int) -> str | None:
    """Failures that any model gets right would only thin out its false successes."""
    ended_early = info.outcome in CUT_SHORT and info.outcome != Outcome.TIMEOUT
    if ended_early and is_idle(episodes.load(index, images=False)):
        return "it was cut short before the robot moved"
    return None
