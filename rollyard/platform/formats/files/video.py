"""MP4 files, through PyAV."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from threading import get_native_id
from typing import IO, Any, Literal

import av
import numpy as np
import psutil

from rollyard.platform.formats.files.bad_data import RESTORE, BadValues
from rollyard.platform.formats.reader import Develop, Footage

type Codec = Literal["h264", "av1"]

# A key frame in every two, as LeRobot has it: training reads single frames at random.
_ENCODERS: dict[Codec, tuple[str, dict[str, str]]] = {
    "h264": ("libx264", {"crf": "15", "g": "2", "bf": "0", "preset": "fast"}),
    "av1": ("libsvtav1", {"crf": "18", "g": "2", "preset": "10"}),
}


def extent_of(stream: IO[bytes]) -> tuple[int, float]:
    """How many frames and seconds its header counts."""
    with av.open(stream, "r", format="mp4") as container:
        video = container.streams.video[0]
        assert video.time_base
        return video.frames, float((video.duration or 0) * video.time_base)


def decode(
    stream: IO[bytes], span: tuple[float, float], fps: float, most: int, develop: Develop
) -> Footage:
    """The frames from `span[0]` up to `span[1]` seconds, with their times after `span[0]`."""
    frames, times = [], []
    # With its format named, a file cannot pass as a playlist that opens others.
    with av.open(stream, "r", format="mp4") as container:
        video = container.streams.video[0]
        assert video.time_base
        video.codec_context.options = {"err_detect": "explode"}
        slack = 0.5 / max(fps, float(video.average_rate or 0))
        start, stop = (each - slack for each in span)
        if start > 0:
            container.seek(int(span[0] / video.time_base), stream=video)

        for frame in _intact_frames(container, video, stop):
            if frame.time >= stop:
                break
            if frame.time >= start:
                frames.append(develop(frame.to_ndarray(format="rgb24")[None]))
                times.append(frame.time - span[0])
            if len(frames) > most:
                raise BadValues(f"has over {most} frames for this episode. Cut it to its rows.")

    if not frames:
        raise BadValues(f"is cut short: it has no frames from {span[0]:g} s on. {RESTORE}")
    return Footage(np.concatenate(frames), np.array(times))


def _intact_frames(container: Any, video: Any, stop: float) -> Iterator[Any]:
    for packet in container.demux(video):
        if packet.is_corrupt:
            if (time := float(packet.pts * video.time_base)) < stop:
                raise BadValues(f"is cut short at {time:.2f} s. {RESTORE}")
            yield from video.codec_context.decode(None)
            return
        yield from packet.decode()


class Encoder:
    def __init__(self, container: Any, video: Any) -> None:
        self._container, self._video, self._count = container, video, 0

    def add(self, frames: np.ndarray) -> None:
        for pixels in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, self._count = self._count, self._count + 1
            self._container.mux(self._video.encode(frame))


def pixel_format(size: tuple[int, ...]) -> str:
    """Every player takes half-size colour, but that needs even sides."""
    return "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"


@contextmanager
def encoder(file: Path, codec: Codec, fps: float, size: tuple[int, ...]) -> Iterator[Encoder]:
    name, options = _ENCODERS[codec]
    with av.open(str(file), "w", format="mp4") as container:
        video: Any = container.add_stream(name, Fraction(fps).limit_denominator(1001), options)
        context = video.codec_context
        context.height, context.width, context.pix_fmt = *size[:2], pixel_format(size)
        with priority_kept():
            container.start_encoding()
        yield Encoder(container, video)
        container.mux(video.encode(None))


@contextmanager
def priority_kept() -> Iterator[None]:
    """Afterwards, this thread and those started meanwhile are scheduled as this one was before.

    Opened by root, SVT-AV1 puts its own threads and its caller at the top of SCHED_FIFO. The caller
    stays there, its children inherit that, and any of them that is busy starves the machine.
    """
    if sys.platform != "linux":
        yield
        return

    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    others = _threads() - {get_native_id()}
    try:
        yield
    finally:
        for thread in _threads() - others:
            with suppress(ProcessLookupError):
                if os.sched_getscheduler(thread) == os.SCHED_FIFO:
                    os.sched_setscheduler(thread, policy, priority)


def _threads() -> set[int]:
    return {each.id for each in psutil.Process().threads()}
