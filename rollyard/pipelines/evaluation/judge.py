"""`rollyard judge`"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pydantic import BaseModel

from rollyard.models.card import Card, checkpoint_folder, read_card
from rollyard.models.exposure import read_exposure
from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Episode, Outcome
from rollyard.platform.core.progress import progress_bar, warn
from rollyard.platform.evaluation.statistics.intervals import Share
from rollyard.platform.evaluation.trust.verdict import with_limits
from rollyard.platform.policies.config import Device
from rollyard.platform.records.exposure import Exposure
from rollyard.platform.storage.episodes import EpisodeStore
from rollyard.platform.storage.location import Location

if TYPE_CHECKING:
    from rollyard.models.judge.network import JudgeNetwork


class JudgeConfig(Config):
    """Score a store's videos with a trained judge."""

    checkpoint: str
    """A folder from `train judge` or `train world`, or reference."""
    store: Location
    """Recordings, episodes or a run. It is only read."""
    device: Device = "cpu"


@dataclass(frozen=True, slots=True)
class JudgedEpisode:
    index: int  # in `EpisodeStore`
    id: str
    scene: str
    recorded: str  # the outcome that it was stored or labelled with
    learned: bool  # the judge was trained on its scene
    judged: str = Outcome.UNJUDGED
    progress: float | None = None  # at its end, if the judge has learned that
    uncovered: str = ""  # why it has no verdict


class JudgeResult(BaseModel):
    """A share is None where no episode can tell."""

    episodes: list[JudgedEpisode]
    uncovered: int
    success: Share | None
    """Of the episodes that got a verdict."""
    false_success: Share | None
    """Of the recorded failures that it did not learn from, those that it passes."""
    false_failure: Share | None
    notices: list[str]


def judge(config: JudgeConfig) -> JudgeResult:
    """Holds one episode at a time, and needs no Ray."""
    from rollyard.models.judge.loading import load_judge

    folder = checkpoint_folder(config.checkpoint.removeprefix("world:"), "world")
    card, exposure = read_card(folder, "judge", "world"), read_exposure(folder)
    store, network, episodes = EpisodeStore(config.store), load_judge(folder, config.device), []
    with progress_bar("judge", len(store)) as advance:
        for index, episode in enumerate(store):
            episodes.append(_judged(index, episode, network, card, exposure))
            advance(1)

    scored = [each for each in episodes if not each.uncovered]
    checked = [x for x in scored if not x.learned and x.recorded != Outcome.UNJUDGED]
    passed = _share([x for x in checked if x.recorded != Outcome.SUCCESS], True)
    failed = _share([x for x in checked if x.recorded == Outcome.SUCCESS], False)
    notices = [
        f"{count} of {len(episodes)} episodes get no verdict: {reason}. Train it on such "
        "episodes, both successes and failures, with `rollyard train judge`."
        for reason, count in Counter(x.uncovered for x in episodes if x.uncovered).most_common(5)
    ]
    for share, limit, verb, truth in with_limits(passed, failed):
        if share and share.value > limit:
            notices.append(
                f"The judge {verb} {share.value:.0%} of {share.count} recorded {truth} that it did "
                "not learn from, so do not rely on its verdicts. Train it on more episodes."
            )
    if scored and not checked:
        notices.append(
            "Nothing here shows how often the judge is right. Label some episodes that it was not "
            "trained on, in `rollyard view`."
        )
    if not exposure.complete:
        notices.append(
            f"{folder} keeps no full account of its training, so its coverage is unknown, and it "
            "may have learned these episodes. Build and train it again."
        )
    for notice in notices:
        warn(notice)
    return JudgeResult(
        episodes=episodes,
        uncovered=len(episodes) - len(scored),
        success=_share(scored, True),
        false_success=passed,
        false_failure=failed,
        notices=notices,
    )


def _judged(
    index: int, episode: Episode, network: "JudgeNetwork", card: Card, exposure: Exposure
) -> JudgedEpisode:
    from rollyard.models.judge.verdict import STEADY, judged_outcome, judged_progress

    info = episode.info
    found = JudgedEpisode(
        index, info.id, info.case.scene_id, str(info.outcome), exposure.has_seen(info)
    )
    if not episode.views or not all(len(each.frames) for each in episode.views.values()):
        return replace(found, uncovered="they have no video")
    episode = card.resampling(info.case).episode(episode)
    if gap := _gap(episode, card, exposure):
        return replace(found, uncovered=gap)

    case, seen = episode.info.case, [*map(episode.observation, range(len(episode)))]
    if (outcome := judged_outcome(network, case, seen)) == Outcome.UNJUDGED:
        return replace(found, uncovered="the judge has not seen their task both succeed and fail")
    progress = judged_progress(network, case, seen[-STEADY:])  # all that the last reading rests on
    last = None if progress is None else round(float(progress[-1]), 3)
    return replace(found, judged=str(outcome), progress=last)


def _gap(episode: Episode, card: Card, exposure: Exposure) -> str:
    case = episode.info.case
    if case.refusal:
        return "their requests were to be refused, which no video shows"
    if {*case.embodiment.views} not in ({*each.views} for each in card.cameras):
        return f"the judge was not trained on their cameras ({', '.join(case.embodiment.views)})"
    if exposure.complete and (new := exposure.coverage.lacks(case)):
        return f"the judge was not trained on their {new}"
    if case.calibration and episode.conduct.drawn_by not in (card.data.drawn_by or ("opengl",)):
        return f"the judge has seen nothing that {episode.conduct.drawn_by} drew"
    if exposure.complete and exposure.finds_new(case, episode.observation(0).views):
        return "the judge has seen no first frames like theirs"
    return ""


def _share(episodes: Sequence[JudgedEpisode], success: bool) -> Share | None:
    flags = [(each.judged == Outcome.SUCCESS) == success for each in episodes]
    return Share.of(flags, [each.scene for each in episodes]) if episodes else None
