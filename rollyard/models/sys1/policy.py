"""A trained Sys1 as a Policy."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from rollyard.models.checkpoint import load_network
from rollyard.models.learner import to_device
from rollyard.models.scaling import denormalise
from rollyard.models.sys1.network import Sys1Network
from rollyard.models.sys1.prompt import PHASE, STATUS, Prompt, body_features, context_text, pack
from rollyard.platform.contracts.case import Gripper
from rollyard.platform.contracts.policy import Decision, Phase, Plan, Request, Status
from rollyard.platform.geometry.pose import grasp_turn, yaw_of


class Sys1Policy:
    def __init__(self, checkpoint: Path, gripper: Gripper, device: str = "cpu") -> None:
        self._card, self._network = load_network(checkpoint, Sys1Network, "sys1", device)
        self._stroke = gripper.stroke

    @torch.inference_mode()
    def decide(self, requests: Sequence[Request]) -> list[Decision]:
        batch = pack([_prompt(request) for request in requests], self._card)
        reply = self._network.reply(to_device(batch, self._network.waypoints))
        choices = reply.choices.argmax(dim=-1).tolist()
        shifts = denormalise(reply.shift.cpu().numpy(), self._card.scales["shift"])
        turns = torch.atan2(reply.turn[..., 1], reply.turn[..., 0]).cpu().numpy()
        openings = (reply.opening > 0).cpu().numpy() * self._stroke

        decisions = []
        for row, request in enumerate(requests):
            status = Status(STATUS.candidates[choices[row][0]])
            tcp, plan = request.observation.state.tcp, None
            if status is Status.EXECUTE:
                yaws = yaw_of(tcp) + np.unwrap(grasp_turn(0, turns[row]), period=np.pi)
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
