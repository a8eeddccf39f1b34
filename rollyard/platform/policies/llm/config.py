"""The file that `llm:CONFIG` names."""

import re
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt, field_serializer, field_validator

from rollyard.platform.core.config import Config
from rollyard.platform.policies.address import Address


class LlmConfig(Config):
    url: str = Field(repr=False)
    """The endpoint's base, which `/chat/completions` is added to."""
    model: str = Field(min_length=1)
    key_variable: str | None = None
    """The environment variable that holds the key. The key itself is never stored."""
    settings: dict[str, Any] = {}
    """Sent with every call as they are: temperature, max_tokens, and so on."""
    mode: Literal["direct", "tools"] = "direct"
    """With tools, the model may ask where a pixel lies. That needs --geometry G1."""
    calls_per_rollout: PositiveInt = 40
    tokens_per_rollout: PositiveInt | None = None
    """A rollout that has spent either budget fails as `over_budget`."""
    total_calls: PositiveInt | None = None
    total_tokens: PositiveInt | None = None
    """A command that has spent either stops, and can be run again to go on."""
    format_retries: NonNegativeInt = 1
    """Times in a round that the model is told of a format error and asked again."""
    concurrency: int = Field(4, ge=1, le=256)
    retries: NonNegativeInt = 6
    """Of a call that meets a rate limit, a server error or a lost connection."""

    @field_validator("url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if not re.fullmatch(r"https?://[^/@\s]+(/[^@\s]*)?", url):
            raise ValueError("write https://HOST/PATH, and name any key in `key_variable`")
        return url

    @field_serializer("url")
    def _without_secrets(self, url: str) -> str:
        return str(Address(url))
