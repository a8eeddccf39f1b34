"""One round with the model: tool calls, format errors and budgets, up to a decision."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.fingerprint import Fingerprint
from rollyard.platform.policies.llm.config import LlmConfig
from rollyard.platform.policies.llm.endpoint import ANSWERED_BY, Endpoint, Message
from rollyard.platform.policies.llm.prompt import read_decision, system_message, user_message
from rollyard.platform.policies.llm.tools import run_tool
from rollyard.platform.policies.reply import Reply
from rollyard.platform.robots.arm_model import Arm
from rollyard.platform.robots.sys0_config import Sys0Config


class LlmPolicy:
    def __init__(
        self, config: LlmConfig, key: str | None, timeout: float, sys0: Sys0Config, arm: Arm
    ) -> None:
        self._config, self._timeout = config, timeout
        self._endpoint = Endpoint(config, key, timeout)
        self._system = system_message(sys0, arm)
        self._spent: dict[str, Counter[str]] = {}

    def respond(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._round(each) for each in requests]

    def _round(self, request: Request) -> Reply:
        earlier = self._spent.get(request.rollout, Counter()) if request.history else Counter()
        messages = [self._system, user_message(request)]
        usage: Counter[str] = Counter()
        reply, seconds = self._over_budget(earlier), 0.0

        while not reply:
            message, took = self._endpoint.complete(messages, usage)
            seconds += took
            reply = self._read(message, request, messages, usage)
            reply = reply or self._over_budget(earlier + usage)

        self._spent[request.rollout] = earlier + usage
        models = [key.removeprefix(ANSWERED_BY) for key in usage if key.startswith(ANSWERED_BY)]
        fingerprint = Fingerprint(model=models[-1]) if models else None
        return replace(reply, seconds=seconds, usage=usage, fingerprint=fingerprint)

    def _read(
        self, message: Message | None, request: Request, messages: list[Any], usage: Counter[str]
    ) -> Reply | None:
        """None if the model is to be asked again, with what has been added to `messages`."""
        if not message:
            return Reply(fault=Outcome.HUNG, detail=f"no reply in {self._timeout:g} s")
        if message.refusal:
            usage["refusals"] += 1
            return Reply(fault=Outcome.REFUSED, detail=message.refusal[:300])

        try:
            if not (message.tool_calls and self._config.mode == "tools"):
                return Reply(read_decision(message.content or ""))
            results = [
                {
                    "role": "tool",
                    "tool_call_id": call.id,
                    "content": run_tool(call.function.name, call.function.arguments, request),
                }
                for call in message.tool_calls
            ]
        except ValueError as error:
            usage["format_errors"] += 1
            if usage["format_errors"] > self._config.format_retries:
                return Reply(fault=Outcome.MALFORMED, detail=str(error))
            messages.append({"role": "assistant", "content": message.content or "(no text)"})
            messages.append({"role": "user", "content": f"Format error: {error}. Answer again."})
        else:
            usage["tool_calls"] += len(results)
            messages += [message.model_dump(exclude_none=True), *results]
        return None

    def _over_budget(self, spent: Counter[str]) -> Reply | None:
        config = self._config
        for what, most in (
            ("calls", config.calls_per_rollout),
            ("tokens", config.tokens_per_rollout),
        ):
            if most and spent[what] >= most:
                return Reply(fault=Outcome.OVER_BUDGET, detail=f"{spent[what]:,} {what} spent")
        return None
