"""How a policy is run, by `collect`, `evaluate` and `serve` alike."""

from typing import Literal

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
