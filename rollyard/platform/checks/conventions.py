"""Reads one rollout for the usual causes of a score of 0%: a sign, a scale, a unit or a shape."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from rollyard.platform.checks.findings import Check
from rollyard.platform.core.embodiment import Channel
from rollyard.platform.core.episode import FAULTS, Episode

_MOSTLY = 0.5  # of a channel's numbers
_TINY = 0.06  # of a move's range. Metres, where 1 is 5 cm, come to 0.05.
_OPPOSED = -0.7  # a cosine
_TIMES = 5  # as large or as small as the teacher's
_AT_ONCE = 1.0  # s


@dataclass(frozen=True)
class Answer:
    """The first action of a reply, and the teacher's in the same state."""

    own: np.ndarray
    teachers: np.ndarray


class Replied(BaseModel):
    """One channel of the actions."""

    channel: str
    first: str
    least: float
    most: float
    allowed: str


def replies_in(episode: Episode) -> list[Replied]:
    return [
        Replied(
            channel=channel.name,
            first=shown(rows[0]),
            least=rows.min(),
            most=rows.max(),
            allowed=f"{min(channel.low):.3g} to {max(channel.high):.3g}"
            if channel.low and channel.high
            else "",
        )
        for channel, rows, _ in _commands(episode)
    ]


def convention_checks(episode: Episode, answers: Sequence[Answer]) -> list[Check]:
    conduct = episode.conduct
    if episode.info.outcome in FAULTS:
        detail = f"It ended as {episode.info.outcome}: {conduct.detail}\n{conduct.printed}".rstrip()
        return [Check(name="replies", ok=False, detail=detail)]
    checks = [
        Check(name="replies", ok=True, detail=f"{len(conduct.latencies)} had the right shape.")
    ]
    if rejections := conduct.rejections:
        detail = f"It rejected {len(rejections)} plans. {rejections[0]}."
        checks.append(Check(name="Sys0", ok=False, detail=detail))
    checks += [*_ranges(episode), *_against_teacher(episode, answers)]
    return [*checks, *_effects(episode, is_judged=bool(answers))]


def range_doubt(episodes: Sequence[Episode]) -> str:
    """What is suspect in the actions' ranges, if something is in every one of the episodes."""
    doubts = [next((x for x in _ranges(each) if not x.ok), None) for each in episodes]
    return f"The {doubts[0].name}: {doubts[0].detail}" if all(doubts) and doubts[0] else ""


def shown(numbers: np.ndarray) -> str:
    return " ".join(f"{each:.3g}" for each in np.ravel(numbers)[:16]) + " …" * (numbers.size > 16)


def _commands(episode: Episode) -> Iterator[tuple[Channel, np.ndarray, slice]]:
    """Each channel's rows, and its place in an action."""
    executed, used = episode.executed, dict.fromkeys(("vector", "joints", "tcp", "gripper"), 0)
    for channel in episode.embodiment.action if len(episode) > 1 else ():
        place = slice(used[channel.track], used[channel.track] + channel.size)
        used[channel.track] = place.stop
        yield channel, getattr(executed, channel.track).reshape(len(episode), -1)[1:, place], place


def _ranges(episode: Episode) -> Iterator[Check]:
    for channel, rows, _ in _commands(episode):
        if not (channel.low and channel.high):
            continue
        span, name = np.subtract(channel.high, channel.low), f"range of {channel.name}"
        outside = np.mean(np.maximum(channel.low - rows, rows - channel.high) > span / 20)
        largest = (np.abs(rows) / (span / 2)).max()
        if outside > _MOSTLY:
            detail = f"{outside:.0%} of its numbers are out of range. Check their unit and scale."
            yield Check(name=name, ok=False, detail=detail)
        elif channel.kind == "tcp_delta" and largest < _TINY:
            detail = f"Its largest move is {largest:.1%} of the range. Is it in metres?"
            yield Check(name=name, ok=False, detail=detail)
        else:
            yield Check(
                name=name, ok=True, detail=f"{outside:.0%} of its numbers are out of range."
            )


def _against_teacher(episode: Episode, answers: Sequence[Answer]) -> Iterator[Check]:
    for channel, _, place in _commands(episode) if answers else ():
        is_move = channel.meaning == "delta" or channel.kind == "tcp_delta"
        if not ((is_move or channel.kind == "gripper") and channel.low and channel.high):
            continue
        middle = 0 if is_move else np.add(channel.low, channel.high) / 2
        own, taught = (
            np.clip([getattr(x, whose)[place] for x in answers], channel.low, channel.high) - middle
            for whose in ("own", "teachers")
        )
        sizes, wanted = np.linalg.norm(own, axis=0), np.linalg.norm(taught, axis=0)
        cosines = (own * taught).sum(axis=0) / np.maximum(sizes * wanted, 1e-12)
        ratio = np.linalg.norm(sizes) / max(np.linalg.norm(wanted), 1e-12)
        detail = f"The cosine of each number with the teacher's is {shown(cosines.round(2))}."
        if cosines.min() < _OPPOSED:
            detail += f" Number {cosines.argmin()} has the opposite sign."
        if is_unlike := bool(is_move and wanted.any() and not 1 / _TIMES < ratio < _TIMES):
            detail += f" Its moves are {ratio:.2g} times as large."
        ok = bool(cosines.min() >= _OPPOSED and not is_unlike)
        yield Check(name=f"{channel.name} beside the teacher's", ok=ok, detail=detail)


def _effects(episode: Episode, is_judged: bool) -> Iterator[Check]:
    """A hand may close at once on purpose, which a teacher would show."""
    robot, soon = episode.embodiment, int(np.abs(episode.times - _AT_ONCE).argmin())
    first, then, last = (
        robot.named_state(episode.observation(x).state) for x in (0, soon, len(episode) - 1)
    )
    for channel in robot.state:
        start, early, end = (each[channel.name] for each in (first, then, last))
        detail = f"From {shown(start)} to {shown(end)}, in {episode.times[-1]:.1f} s."
        has_closed = channel.kind == "gripper" and start[0] > 0 and early[0] < start[0] / 4
        if is_suspect := bool(has_closed and not is_judged):
            detail += " The hand closed in its first second. Is the gripper's sign reversed?"
        yield Check(name=f"effect on {channel.name}", ok=not is_suspect, detail=detail)
