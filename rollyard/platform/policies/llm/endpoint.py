"""Calls to an OpenAI-compatible `/chat/completions`."""

import time
from collections import Counter
from threading import Lock
from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.llm.tools import TOOLS
from rollyard.platform.policies.outage import Outage, through_outages


class _Function(BaseModel):
    name: str
    arguments: str


class _ToolCall(BaseModel):
    id: str
    type: str = "function"
    function: _Function


class Message(BaseModel):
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
        self._config = config
        self._client = httpx.Client(
            base_url=config.url,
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
        usage.update({"tokens": tokens, f"answered by {completion.model or config.model}": 1})
        with self._lock:
            self._spent["tokens"] += tokens

        choice = completion.choices[0]
        if choice.finish_reason == "content_filter":
            return Message(refusal=choice.message.refusal or "content filter"), seconds
        return choice.message, seconds

    def _post(self, body: dict[str, Any]) -> tuple[_Completion | None, float]:
        url, began = self._config.url, time.perf_counter()
        again = "Run the same command again when it is back; finished cases are kept."
        try:
            response = self._client.post("chat/completions", json=body)
        except httpx.ReadTimeout:
            return None, time.perf_counter() - began
        except httpx.RequestError as error:
            raise Outage(f"Cannot reach {url} ({error}). {again}") from None

        said = f"{url} answered {response.status_code}: {response.text[:300]}"
        if response.is_server_error or response.status_code in (408, 429):
            raise Outage(f"{said}. {again}")
        try:
            return _Completion.model_validate_json(response.content), time.perf_counter() - began
        except ValidationError:
            raise RollyardError(f"{said}. Check `url`, `model`, `settings` and the key.") from None
