"""A trained Sys1 as a Policy."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched, cycle, islice
from pathlib import Path

import numpy as np
import torch

from rollyard.models.checkpoint import load_network
from rollyard.models.learner import to_device
from rollyard.models.scaling import denormalise
from rollyard.models.sys1.network import Sys1Network
from rollyard.models.sys1.prompt import PHASE, STATUS, Prompt, body_features, context_text, pack
from rollyard.models.text import word_count
from rollyard.platform.contracts.case import Gripper
from rollyard.platform.contracts.policy import Decision, Phase, Plan, Request, Status
from rollyard.platform.geometry.pose import grasp_turn, yaw_of

_WORD_STEP = 16


class Sys1Policy:
    def __init__(self, checkpoint: Path, gripper: Gripper, device: str, rows: int | None) -> None:
        """A sum's rounding follows the shapes of its tensors. With `rows`, every pass has that
        many, and a shape that each request would give alone, so neighbours change no bit.
        """
        self._rows = rows
        self._card, self._network = load_network(checkpoint, Sys1Network, "sys1", device)
        self._stroke = gripper.stroke

    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        if not self._rows:
            return self._forward(requests, 0)

        shapes = defaultdict(list)
        for index, request in enumerate(requests):
            words = word_count(context_text(request.notes, request.instruction))
            shapes[-(-words // _WORD_STEP) * _WORD_STEP, request.reference is None].append(index)

        decisions: dict[int, Decision] = {}
        for (words, _), indexes in shapes.items():
            for some in batched(indexes, self._rows):
                filled = [requests[index] for index in islice(cycle(some), self._rows)]
                decisions.update(zip(some, self._forward(filled, words), strict=False))
        return [decisions[index] for index in range(len(requests))]

    @torch.inference_mode()
    def _forward(self, requests: Sequence[Request], words: int) -> list[Decision]:
        batch = pack([_prompt(request) for request in requests], self._card, words)
        reply = self._network.reply(to_device(batch, self._network.waypoints))
        choices = reply.choices.argmax(dim=-1).tolist()
        shifts = denormalise(reply.shift.cpu().numpy(), self._card.scales["shift"])
        headings = reply.turn.cpu().numpy()
        openings = (reply.opening > 0).cpu().numpy() * self._stroke

        decisions = []
        for row, request in enumerate(requests):
            status = Status(STATUS.candidates[choices[row][0]])
            tcp, plan = request.observation.state.tcp, None
            if status is Status.EXECUTE:
                turns = np.arctan2(headings[row, :, 1], headings[row, :, 0])
                yaws = yaw_of(tcp) + np.unwrap(grasp_turn(0, turns), period=np.pi)
                plan = Plan.top_down(tcp[:3] + shifts[row], yaws, openings[row])
            decisions.append(Decision(status, plan, Phase(PHASE.candidates[choices[row][1]])))
        return decisions


def _prompt(request: Request) -> Prompt:
    now = request.observation
    return Prompt(
        text=context_text(request.notes, request.instruction),
        views=now.views,
        reference=request.reference,
        body=body_features(now.state, now.commanded.gripper, request.plan_start - now.time),
        questions=[STATUS, PHASE],
    )
