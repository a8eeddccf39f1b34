"""Pictures and videos as data URIs, so that a page needs no other file."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import batched, chain

import numpy as np
from PIL import Image

from rollyard.platform.core.episode import Episode
from rollyard.platform.core.geometry.resample import nearest_index
from rollyard.platform.core.transforms import resized

VIEW_SIZE = 192  # pixels on the page
_CLOSE_SIZE = 480
_IN_A_ROW = 4  # views
_FASTEST = 60  # frames a second


@dataclass(frozen=True)
class Film:
    src: str
    rate: float
    frames: int
    width: int
    height: int
    failure: float | None = None  # s from its start


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def side_by_side(views: Sequence[np.ndarray]) -> Image.Image:
    strip = Image.fromarray(np.concatenate(views, axis=1))
    return strip.resize((VIEW_SIZE * len(views), VIEW_SIZE), Image.Resampling.NEAREST)


def picture(image: Image.Image) -> str:
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return data_uri("image/png", stream.getvalue())


def video(episode: Episode, failure: float | None = None, closely: bool = False) -> Film | None:
    """All its cameras in one picture, so that they cannot fall out of step.

    To be looked at `closely`, it is larger and loses less.
    """
    views = [each for each in [*episode.views.values()][::-1] if len(each.frames)]
    if not views:
        return None
    densest = max((each.times for each in views), key=len)
    densest = episode.times if len(densest) == len(episode) else densest
    rate = min(1 / np.median(np.diff(densest)), _FASTEST) if len(densest) > 1 else 1.0
    times = episode.times[0] + np.arange(round(np.ptp(episode.times) * rate) + 1) / rate
    times[-1] = episode.times[-1]

    tracks = [
        (x.frames, nearest_index(episode.times if len(x.times) == len(episode) else x.times, times))
        for x in views
    ]
    if episode.reference is not None:
        tracks.append((episode.reference[None], np.zeros(len(times), int)))
    height = min(
        max(frames.shape[1] for frames, _ in tracks), _CLOSE_SIZE if closely else VIEW_SIZE
    )
    sheets = (_sheet([x[rows[at]] for x, rows in tracks], height) for at in range(len(times)))
    return film(
        sheets, rate, None if failure is None else float(failure - episode.times[0]), closely
    )


def film(
    frames: Iterable[np.ndarray], rate: float, failure: float | None = None, closely: bool = False
) -> Film:
    """H.264, which every browser plays."""
    import av

    rest = map(_encodable, frames)
    first, stream, count = next(rest), io.BytesIO(), 0
    height, width = first.shape[:2]
    with av.open(stream, "w", format="mp4") as container:
        options = {"preset": "veryfast"} | ({"crf": "18", "bf": "0"} if closely else {"crf": "32"})
        track = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        context = track.codec_context
        context.height, context.width, context.pix_fmt = height, width, "yuv420p"
        for count, pixels in enumerate(chain([first], rest), 1):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = count - 1
            container.mux(track.encode(frame))
        container.mux(track.encode(None))
    source = data_uri("video/mp4", stream.getvalue())
    return Film(source, round(float(rate), 6), count, width, height, failure)


def _sheet(views: Sequence[np.ndarray], height: int) -> np.ndarray:
    sized = (resized(x, (height, max(round(x.shape[1] * height / len(x)), 1))) for x in views)
    rows = [np.concatenate(each, axis=1) for each in batched(sized, _IN_A_ROW)]
    width = max(each.shape[1] for each in rows)
    return np.concatenate([np.pad(x, ((0, 0), (0, width - x.shape[1]), (0, 0))) for x in rows])


def _encodable(pixels: np.ndarray) -> np.ndarray:
    """Colour is kept at half size, so sides must be even, and a small picture is doubled."""
    if len(pixels) < VIEW_SIZE:
        return pixels.repeat(2, axis=0).repeat(2, axis=1)
    return np.pad(pixels, ((0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)), "edge")
