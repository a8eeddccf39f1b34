"""One recorded episode beside the world model's answer to the same first frame and commands."""

from rollyard.platform.core.config import Config
from rollyard.platform.core.episode import Origin

TABLE, VIDEO = "replays", "video."


class Likeness(Config):
    """Of pictures in 0 .. 1 to the true ones."""

    squared_error: float
    moving_squared_error: float | None
    """Over the pixels that truly changed, if any did."""
    ssim: float
    lpips: float | None


class Glimpse(Config):
    """One moment: the model's frame, and a copy of the last true frame that it was given."""

    model: Likeness
    copied: Likeness
    tcp_error: float | None  # m; None for a robot without poses


class ReplayRow(Config):
    id: str
    source: str
    origin: Origin
    instruction: str
    family: str
    """Of the perturbation; or else how it was cut short, or empty."""
    margin: float | None
    """The length of the offset of an `offset` or `boundary` replay (m)."""
    actions: tuple[float, ...]
    """The commands around the first closing, for a classifier that sees nothing else."""

    success: bool | None
    """None without a verdict, as the three below are where the judge has learned none."""
    success_in_model: bool | None
    judged_on_real: bool | None
    judged_on_generated: bool | None
    """With the final hold alone generated, so that the true outcome is still the label."""

    horizon: tuple[Glimpse, ...]
    """At the end of each chunk, from the first frame alone."""
    next_chunk: Glimpse
    """One chunk ahead of true frames."""
    direction_cosine: float | None = None
    gripper_accuracy: float | None = None
    read_error_real: float | None = None
    read_error_generated: float | None = None
    """From a chunk's move as read from the video to that of the states that go with it (m)."""
