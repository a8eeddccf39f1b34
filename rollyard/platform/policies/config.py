"""How a policy is run, by `collect`, `evaluate` and `serve` alike."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from rollyard.platform.core.config import Config

type Device = Literal["cpu", "cuda"]


class ServingConfig(Config):
    device: Device = "cpu"
    """Where networks run."""
    batch_limit: PositiveInt = 256
    """The most requests that a policy is given at once."""
    policy_timeout: float = Field(60.0, gt=0, le=3000)
    """A user's class, a server or an LLM that takes longer over a reply has hung (s)."""


class ClassConfig(Config):
    """What follows `module:Class#`."""

    python: str | None = None
    """The Python to run it in, or that Python's virtual environment."""
    rows: PositiveInt | None = None
    """Run only the first so many actions of a chunk, and then ask again."""
    arguments: dict[str, Any] = {}
    """Keywords for the class."""
    image_size: int | None = Field(None, ge=32, le=1024, multiple_of=2)
    """The shorter side of the pictures that are drawn for it."""


class LeRobotConfig(Config):
    """What follows `lerobot:DIR#`."""

    python: str | None = None
    """A Python that has lerobot, in place of the one that Rollyard builds."""
    rows: PositiveInt | None = None
    """Run only the first so many actions of a chunk, and then ask again."""
    cameras: dict[str, str | None] = {}
    """The view for each of its pictures, where their names differ. None leaves one out."""
    check_statistics: bool = True
    """Refuse a robot whose state or actions lie far from those that it was trained on."""
