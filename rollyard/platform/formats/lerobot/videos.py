"""Which of a video's frames are an episode's, and which row each of them belongs to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rollyard.platform.formats.files.bad_data import RESTORE, BadValues
from rollyard.platform.formats.reader import Footage

_ROUNDING = 1.5  # frames by which listed times may be off, as when one is the last frame's own


@dataclass(frozen=True, slots=True)
class Claim:
    """What meta/episodes says of one episode in one video."""

    episode: int
    rows: int
    start: float = 0.0  # s
    stop: float = math.inf


def span_of(
    own: Claim, claims: Sequence[Claim], extent: tuple[int, float], fps: float, rows: int
) -> tuple[float, float]:
    """Where an episode of `rows` rows lies in a video that `claims` share, in seconds.

    Merges and converters leave wrong times behind, and those would give it another's frames.
    """
    (frames, seconds), slack = extent, _ROUNDING / fps
    if own.stop == math.inf:
        return own.start, own.stop

    def end(claim: Claim) -> float:
        return min(claim.stop, claim.start + claim.rows / fps)

    def clash(one: Claim, other: Claim) -> bool:
        shared = min(end(one), end(other)) - max(one.start, other.start)
        return shared > slack or one.start == other.start

    overruns = max(map(end, claims)) > seconds + slack > slack
    falls_short = max(each.stop for each in claims) < seconds - slack
    misfit = overruns or falls_short or any(clash(*pair) for pair in pairwise(claims))
    in_order = all(one.start < other.start for one, other in pairwise(claims))
    if misfit and in_order and frames == sum(each.rows for each in claims):
        # The video has exactly one frame for each of their rows, so counting finds them.
        before = sum(each.rows for each in claims if each.start < own.start)
        return before * seconds / frames, (before + own.rows) * seconds / frames

    if other := next((each for each in claims if each is not own and clash(own, each)), None):
        raise BadValues(
            f"has frames from {max(own.start, other.start):g} s on that meta/episodes gives to "
            f"both episode {own.episode} and episode {other.episode}. Correct the video's "
            "file_index or from_timestamp there."
        )
    begins_late = min(each.start for each in claims) > slack
    if overruns and (begins_late or not math.isclose(frames / seconds, fps, rel_tol=0.02)):
        raise BadValues(
            f"lasts {seconds:g} s, and meta/episodes has timestamps in it up to "
            f"{max(map(end, claims)):g} s. Correct them, or restore the video from a copy."
        )
    successor = min((each.start for each in claims if each.start > own.start), default=math.inf)
    return own.start, min(max(own.stop, own.start + rows / fps), successor)


def paired(footage: Footage, rows: np.ndarray, fps: float) -> Footage:
    """`rows` are the rows' times. Footage that comes back without times has one frame a row.

    A recorder adds one frame for each row, and stamps the frames evenly whatever the time was. So
    such a video is paired with its rows by counting, and any other by time.
    """
    assert footage.times is not None
    times, extra = footage.times, len(footage.times) - len(rows)
    steps = np.diff(times)
    spacing = np.median(steps) if len(steps) else 1 / fps
    if np.allclose(steps, spacing, rtol=0.1):
        lacks_last = extra == -1 and times[0] < spacing / 2
        # With a row missing between others, the clocks agree, and time says which frame is spare.
        spare_last = extra == 1 and abs(times[-1] - rows[-1]) > spacing / 2
        if not extra or lacks_last or spare_last:
            return Footage(footage.frames[: len(rows)])

    # A slower camera's last frame serves several rows, and jitter moves it.
    if np.ptp(times) + max(spacing, 1 / fps) < np.ptp(rows) - 0.5 / fps:
        raise BadValues(
            f"is cut short: it has {len(times)} frames at a rate of {1 / spacing:.3g} a second, "
            f"for {len(rows)} rows over {np.ptp(rows):.3g} s. {RESTORE}"
        )
    return footage
