"""A trained Sys1 as a Policy."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched, cycle, islice

import numpy as np

from rollyard.models.card import Card
from rollyard.models.sys1.backbones.compact_inputs import shape_key
from rollyard.models.sys1.channels import state_numbers
from rollyard.models.sys1.model import Sys1
from rollyard.models.sys1.prompt import prompt_of
from rollyard.models.sys1.request import (
    Block,
    ChannelBlock,
    ImageBlock,
    OutputSchema,
    StateBlock,
    Sys1Request,
    TextBlock,
    TransitionBlock,
)
from rollyard.platform.core.geometry.pose import hand_yaw
from rollyard.platform.core.policy import Decision, Plan, Request
from rollyard.platform.core.scene import FINGER_TIP, Gripper
from rollyard.platform.records.record import ObjectTruth
from rollyard.platform.storage.location import Location

type Seer = Callable[[Request], Sequence[ObjectTruth]]

_OVERSHOOT = 0.02  # m into the table, beyond which a plan is wrong and is left for Sys0 to reject


class Sys1Policy:
    def __init__(
        self, checkpoint: Location, gripper: Gripper, device: str, rows: int | None
    ) -> None:
        """A sum's rounding follows the shapes of its tensors. With `rows`, every pass has that
        many, and a shape that each request would give alone, so neighbours change no bit.
        """
        self._model = Sys1.load(str(checkpoint), device)
        self._card, self._schema = self._model._card, OutputSchema(stroke=gripper.stroke)
        config = self._card.models.sys1
        self._rows = rows if config.is_compact and not config.detector else rows and 1

    def decide(self, requests: Sequence[Request], seer: Seer | None = None) -> list[Decision]:
        """A privileged model needs a `seer`."""
        asked = [sys1_request(each, self._card, self._schema) for each in requests]
        truths = [seer(each) if seer else () for each in requests]
        prompts = [prompt_of(a, self._card, t) for a, t in zip(asked, truths, strict=True)]

        shapes = defaultdict(list)
        for index, prompt in enumerate(prompts):
            shapes[self._rows and shape_key(prompt)].append(index)

        decisions = {}
        for indexes in shapes.values():
            rows = self._rows or len(indexes)
            for some in batched(indexes, rows):
                full = list(islice(cycle(some), rows))
                replies = self._model._replies([asked[i] for i in full], [prompts[i] for i in full])
                for index, reply in zip(some, replies, strict=False):
                    plan = reply.plan and self._for_one_round(reply.plan, requests[index])
                    decisions[index] = Decision(reply.status, plan, reply.phase)
        return [decisions[index] for index in range(len(requests))]

    def _for_one_round(self, plan: Plan, request: Request) -> Plan:
        if plan.actions is None and plan.hands > 1:
            return _ending_at_the_table(plan)
        if plan.actions is None or not request.embodiment:
            return plan
        needed = math.ceil(request.lasts * request.embodiment.rate - 1e-6)
        return Plan.of_actions(
            plan.actions[: max(self._card.models.sys1.actions_per_round, needed)]
        )


def _ending_at_the_table(plan: Plan) -> Plan:
    """A descent's last waypoints overshoot, and Sys0 rejects a whole plan for one in the table."""
    tcp, least = plan.tcp.copy(), FINGER_TIP + 0.002
    tcp[..., 2] = np.where(tcp[..., 2] > least - _OVERSHOOT, tcp[..., 2].clip(least), tcp[..., 2])
    return replace(plan, tcp=tcp)


def sys1_request(request: Request, card: Card, schema: OutputSchema) -> Sys1Request:
    now, cameras = request.observation, {each.name: each for each in request.cameras}
    views, robot = card.data.views, request.embodiment
    key, context = card.port_for(robot) if robot else None, list[Block]()
    if not key or card.ports[key].worded:
        context += [
            *(TextBlock(note, "note") for note in request.notes),
            TextBlock(request.instruction),
        ]
    if request.reference is not None:
        context.append(ImageBlock(request.reference, role="reference"))

    # Where each side has one camera, its name does not matter.
    seen = (
        dict(zip(views, now.views.values(), strict=True))
        if len(views) == len(now.views) == 1
        else now.views
    )
    context += [
        ImageBlock(seen[name], name, camera=cameras.get(name), timestamp=now.time)
        for name in views
        if name in seen
    ]
    if robot and key:
        context.append(
            ChannelBlock(tuple(state_numbers(robot, now.state)), key, timestamp=now.time)
        )
    if now.state.tcp.shape == (7,):
        context += _hand_blocks(request)
    delay = max(request.plan_start - now.time, 0)
    return Sys1Request(tuple(context), schema=schema, version=request.version, delay=delay)


def _hand_blocks(request: Request) -> list[Block]:
    now = request.observation
    tcp, commanded = now.state.tcp.tolist(), now.commanded.gripper
    blocks: list[Block] = [StateBlock(tcp, now.state.gripper, commanded, timestamp=now.time)]

    results = [*(each.state for each in request.history[1:]), now.state]
    for past, result in zip(request.history, results, strict=False):
        plan, last = past.requested.plan, past.executed[-1] if past.executed else past.state
        requested = _arm(plan.tcp[-1], plan.gripper[-1]) if plan and len(plan.tcp) else None
        state, executed, reached = (_arm(s.tcp, s.gripper) for s in (past.state, last, result))
        blocks.append(TransitionBlock(state, requested, executed, reached, timestamp=past.time))
    return blocks


def _arm(tcp: np.ndarray, opening: float) -> tuple[float, ...]:
    return (*tcp[:3].tolist(), float(hand_yaw(tcp)), float(opening))
