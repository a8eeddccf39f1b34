"""Calls to an OpenAI-compatible `/chat/completions`."""

import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from threading import Lock
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.policies.address import Address
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.llm.tools import TOOLS
from rollyard.platform.policies.outage import Outage, through_outages

ANSWERED_BY = "answered by "  # and the model, in a reply's usage
_LONGEST_WAIT = 600  # s


class _Echoed(BaseModel):
    """Goes back to the model whole. Gemini refuses a tool call that has lost its
    `extra_content.google.thought_signature`, and other makers have fields of the same kind."""

    model_config = ConfigDict(extra="allow")


class _Function(_Echoed):
    name: str
    arguments: str


class _ToolCall(_Echoed):
    id: str
    type: str = "function"
    function: _Function


class Message(_Echoed):
    role: str = "assistant"
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    total_tokens: int = 0


class _Completion(BaseModel):
    model: str = ""
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Endpoint:
    def __init__(self, config: LlmConfig, key: str | None, timeout: float) -> None:
        self._config, self._address, self._key = config, Address(config.url), key
        base, _, query = config.url.partition("?")
        self._client = httpx.Client(
            base_url=base,
            params=query,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(10, read=timeout),
            limits=httpx.Limits(max_connections=config.concurrency),
        )
        self._spent: Counter[str] = Counter()
        self._lock = Lock()

    def complete(self, messages: list[Any], usage: Counter[str]) -> tuple[Message | None, float]:
        """The model's message, or None if it took too long, and the seconds that it took."""
        config = self._config
        with self._lock:
            for what, most in (("calls", config.total_calls), ("tokens", config.total_tokens)):
                if most and self._spent[what] >= most:
                    raise RollyardError(
                        f"{config.model} has spent its total_{what} of {most:,}. Finished parts "
                        "are kept; the same command goes on with a fresh budget."
                    )
            self._spent["calls"] += 1
        usage["calls"] += 1

        body = config.settings | {"model": config.model, "messages": messages}
        body |= {"tools": TOOLS} if config.mode == "tools" else {}
        completion, seconds = through_outages(lambda: self._post(body), config.retries, usage)
        if not completion:
            return None, seconds

        tokens = completion.usage.total_tokens if completion.usage else 0
        usage.update({"tokens": tokens, f"{ANSWERED_BY}{completion.model or config.model}": 1})
        with self._lock:
            self._spent["tokens"] += tokens

        choice = completion.choices[0]
        if choice.finish_reason == "content_filter":
            return Message(refusal=choice.message.refusal or "content filter"), seconds
        return choice.message, seconds

    def _post(self, body: dict[str, Any]) -> tuple[_Completion | None, float]:
        url, began = self._address, time.perf_counter()
        again = "Run the same command again when it is back; finished cases are kept."
        try:
            response = self._client.post("chat/completions", json=body)
        except httpx.ReadTimeout:
            return None, time.perf_counter() - began
        except httpx.RequestError as error:
            raise Outage(f"Cannot reach {url} ({self._scrub(str(error))}). {again}") from None

        said = f"{url} answered {response.status_code}: {self._scrub(response.text)[:300]}"
        if response.is_server_error or response.status_code in (408, 429):
            outage = Outage(f"{said}. {again}")
            outage.retry_after = _retry_after(response.headers)
            if outage.retry_after > _LONGEST_WAIT:
                raise RollyardError(f"{said}. It asks for {outage.retry_after:,.0f} s. {again}")
            raise outage
        try:
            return _Completion.model_validate_json(response.content), time.perf_counter() - began
        except ValidationError:
            raise RollyardError(f"{said}. Check `url`, `model`, `settings` and the key.") from None

    def _scrub(self, text: str) -> str:
        return self._address.scrub(text.replace(self._key, "***") if self._key else text)


def _retry_after(headers: httpx.Headers) -> float:
    """Seconds. HTTP allows a number or a date, and a date is by the server's own clock."""
    asked = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(TypeError, ValueError):
        now = parsedate_to_datetime(headers["date"]) if "date" in headers else datetime.now(UTC)
        return (parsedate_to_datetime(asked) - now).total_seconds()
    return 0.0
