"""When each of a source's rows and frames was taken, in seconds from its first row."""

import numpy as np

from rollyard.platform.core.geometry.resample import covered, nearest_index
from rollyard.platform.core.mapping import CameraColumn, Clock, DataMapping
from rollyard.platform.formats.columns import select
from rollyard.platform.formats.files.bad_data import BadValues
from rollyard.platform.formats.reader import Footage, RawEpisode

_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_USUAL_CLOCKS = ("time", "timestamp", "timestamps")
_DRIFT = 0.1  # of the stated rate


class Timing:
    def __init__(self, raw: RawEpisode, rows: int, mapping: DataMapping) -> None:
        assert mapping.fps
        self._raw, self._mapping = raw, mapping
        # Whatever their unit, such columns must rise.
        for name in (each for each in _USUAL_CLOCKS if each in raw.columns):
            _require_rising(select(raw.columns, name)[:, 0], f"'{name}'")

        times = np.arange(rows) / mapping.fps if raw.times is None else raw.times
        if mapping.time:
            times = self._read(mapping.time)
        if not np.isfinite(times).all():
            raise BadValues("has NaN or infinity in its timestamps. Correct them.")
        self._start = times[0]
        self.times = times - self._start
        pace = np.median(np.diff(times)) if rows > 1 else 1 / mapping.fps
        if not 0.5 < pace * mapping.fps < 2:
            raise BadValues(
                f"has rows {pace:.3g} s apart, at a rate of {mapping.fps:g} a second. Correct "
                "the rate where it is stated, or give the unit of `time` in a mapping."
            )
        if abs(pace * mapping.fps - 1) > _DRIFT:
            raw.flaws.append(
                f"was not recorded at the stated rate of {mapping.fps:g} a second. Its rows keep "
                "their own times."
            )

    def of_camera(self, footage: Footage, camera: CameraColumn) -> np.ndarray:
        if footage.times is None or camera.times:
            if (count := len(footage.frames)) == len(self.times) - 1 > 0:
                self._raw.flaws.append(f"has no frame of '{camera.key}' for its last row.")
            elif count != len(self.times):
                raise BadValues(
                    f"has {len(footage.frames)} frames of '{camera.key}' for {len(self.times)} "
                    "rows. Restore it from a copy."
                )
            times = self._read(camera.times) - self._start if camera.times else self.times
            times = times[:count]
        else:
            assert self._raw.times is not None
            _require_rising(footage.times, f"the frames of '{camera.key}'")
            ahead = self.times - self._raw.times
            times = footage.times + np.interp(footage.times, self._raw.times, ahead)

        times = times + camera.offset
        self._require_in_step(times, camera.key)
        return times

    def _read(self, clock: Clock) -> np.ndarray:
        ticks = select(self._raw.columns, clock.key, 1)[:, 0]
        _require_rising(ticks, f"'{clock.key}'")
        return ticks.astype(float) * _SECONDS[clock.unit]

    def _require_in_step(self, frames: np.ndarray, key: str) -> None:
        """A camera may begin late or end early. In between, every row needs its frame."""
        tolerance = self._mapping.tolerance
        rows = self.times[covered(self.times, frames, tolerance)]
        if 2 * len(rows) < len(self.times):
            raise BadValues(
                f"has frames of '{key}' from {frames[0]:.2f} to {frames[-1]:.2f} s, and rows up "
                f"to {self.times[-1]:.2f} s. In the mapping, correct its `times` or `offset`."
            )
        gaps = np.abs(frames[nearest_index(frames, rows)] - rows)
        if gaps.max() > tolerance:
            raise BadValues(
                f"has no frame of '{key}' within {1000 * gaps.max():.0f} ms of the row at "
                f"{rows[gaps.argmax()]:.2f} s. To accept that, write in a file for --mapping:\n"
                f"  sync_tolerance: {np.ceil(1000 * gaps.max()) / 1000:g}"
            )


def _require_rising(times: np.ndarray, what: str) -> None:
    if len(back := np.flatnonzero(times[1:] <= times[:-1])):
        before, after = times[back[0]], times[back[0] + 1]
        raise BadValues(
            f"has timestamps that {'go backwards' if after < before else 'stand still'} in {what}: "
            f"{after:g} follows {before:g} at frame {back[0] + 1}. Correct them."
        )
