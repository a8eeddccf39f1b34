"""The variant N: an untrained backbone that answers with letters, and plans by writing JSON."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.native_options import body_line, option_likelihoods
from rollyard.models.sys1.backbones.vlm_reader import VlmReader
from rollyard.models.sys1.model import Thought
from rollyard.models.sys1.prompt import Prompt, controls_of
from rollyard.platform.core.policy import HORIZON, Status

_LONGEST_REPLY = 400  # tokens
ASK = (
    f"Reply with JSON alone. Its keys are status ({', '.join(Status)}), phase "
    f"({{phases}}) and waypoints: {HORIZON} lists of x, y, z, yaw and 1 for an open "
    "gripper or 0 for a closed one, 0.1 s apart."
)

type _Waypoint = Annotated[list[FiniteFloat], Field(min_length=5, max_length=5)]


class WrittenReply(BaseModel):
    status: Status = Status.EXECUTE
    phase: str | None = None
    waypoints: list[_Waypoint] = []


class NativeThinker:
    def __init__(self, card: Card, device: str, dtype: torch.dtype) -> None:
        self._controls = controls_of(card)
        self._ask = ASK.format(phases=", ".join(map(str, self._controls[1].candidates)))
        self.reader = VlmReader(card.models.sys1, card.data.views).to(device, dtype).eval()

    @torch.inference_mode()
    def think(self, prompts: Sequence[Prompt], plan: bool) -> list[Thought]:
        return [self._think(prompt, plan and prompt.can_plan) for prompt in prompts]

    def _think(self, prompt: Prompt, plan: bool) -> Thought:
        """Text that is no plan gives `execute` without a path, which Sys0 counts as malformed."""
        reply = WrittenReply()
        if plan:
            text = write_reply(self.reader, prompt, self._ask, max_new_tokens=_LONGEST_REPLY)
            with suppress(ValidationError):
                reply = WrittenReply.model_validate_json(text[text.find("{") : text.rfind("}") + 1])

        said = zip(self._controls, (reply.status, reply.phase), strict=True)
        choices = [np.array([c == answer for c in q.candidates], float) for q, answer in said]
        choices += [p.exp().cpu().double().numpy() for p in option_likelihoods(self.reader, prompt)]

        path = None
        if len(reply.waypoints) == HORIZON:
            path = np.array(reply.waypoints)[None, None]
            path[..., 4] = path[..., 4] > 0.5
        return Thought(choices, np.ones(1), path)


def write_reply(reader: VlmReader, prompt: Prompt, ask: str, **limits: int) -> str:
    form, script = reader.form, reader.script(prompt)
    ids = torch.tensor([script.ids + form.words(body_line(prompt) + ask) + form.closing])
    inputs: dict[str, Any] = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    inputs |= form.pixels(script.images)
    if form.is_qwen:
        inputs["mm_token_type_ids"] = (ids == form.config.image_token_id).int()

    inputs = {name: each.to(reader.model.device) for name, each in inputs.items()}
    made = reader.model.generate(**inputs, do_sample=False, eos_token_id=form.reply_ends, **limits)
    return form.text(made[0, ids.shape[1] :])
