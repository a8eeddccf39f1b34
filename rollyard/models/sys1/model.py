"""A trained Sys1, as a library. It needs neither Ray nor the simulator."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Protocol, Self

import numpy as np
import torch

from rollyard.models.card import Card, checkpoint_folder, read_card
from rollyard.models.checkpoint import load_weights
from rollyard.models.sys1.backbones.compact import CompactBackbone
from rollyard.models.sys1.batch import pack
from rollyard.models.sys1.channels import codec_of, unscaled_actions
from rollyard.models.sys1.hand_frame import HandFrame
from rollyard.models.sys1.layers.network import Sys1Network
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.sys1.prompt import CONTROLS, Prompt, controls_of, prompt_of
from rollyard.models.sys1.reply import Answer, Sys1Reply
from rollyard.models.sys1.request import Sys1Request
from rollyard.models.training.learner import to_device
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.geometry.pose import grasp_turn
from rollyard.platform.core.policy import HORIZON, WAYPOINT_SPACING, Plan, Status
from rollyard.platform.storage.user_files import load_config


@dataclass(frozen=True, slots=True)
class Thought:
    """What a model makes of one prompt."""

    choices: Sequence[np.ndarray]  # probabilities, for the controls and then each question
    modes: np.ndarray  # [K]
    paths: np.ndarray | None  # [K, E, H, 5]: x, y, z, yaw, and 1 for an open gripper
    own_plan: Plan | None = None
    tilts: np.ndarray | None = None  # [K, E, H, 2]; without them the hand points down


class Thinker(Protocol):
    def think(self, prompts: Sequence[Prompt], plan: bool) -> list[Thought]: ...


class Sys1:
    def __init__(self, card: Card, thinker: Thinker) -> None:
        """Use `load`."""
        self._card, self._thinker = card, thinker

    @classmethod
    def load(
        cls,
        checkpoint: str | PathLike = "reference",
        device: str = "cpu",
        budget: int | None = None,
    ) -> Self:
        """From the output of `rollyard train sys1`. `budget` replaces its tokens of context."""
        folder = checkpoint_folder(checkpoint, "sys1")
        card = read_card(folder, "sys1")
        if budget is not None:
            card = load_config(
                Card, None, card.model_dump() | {"models": _with_budget(card, budget)}
            )

        config = card.models.sys1
        half = not config.is_compact and torch.device(device).type == "cuda"
        dtype = torch.bfloat16 if half else torch.float32
        if config.interface == "native":
            from rollyard.models.sys1.native import NativeThinker

            return cls(card, NativeThinker(card, device, dtype))
        network = load_weights(Sys1Learner(card), folder).network
        if isinstance(network.backbone, CompactBackbone) and network.backbone.grounding:
            from rollyard.models.sys1.backbones.detector import Detector

            network.backbone.grounding.detector = Detector(config.detector, device)
        return cls(card, TypedThinker(card, network.to(device, dtype).eval()))

    def decide(self, request: Sys1Request) -> Sys1Reply:
        return self.decide_all([request])[0]

    def decide_all(self, requests: Sequence[Sys1Request]) -> list[Sys1Reply]:
        """As one batch."""
        if self._card.models.sys1.privileged:
            raise RollyardError("This model needs true object poses. Run it with `evaluate`.")
        prompts = [prompt_of(each, self._card) for each in requests]
        return self._replies(requests, prompts) if requests else []

    def _replies(
        self, requests: Sequence[Sys1Request], prompts: Sequence[Prompt]
    ) -> list[Sys1Reply]:
        thoughts = self._thinker.think(prompts, any(each.schema.trajectory for each in requests))
        return [_reply(*each, self._card) for each in zip(requests, prompts, thoughts, strict=True)]


class TypedThinker:
    def __init__(self, card: Card, network: Sys1Network) -> None:
        self._card, self._network = card, network

    @torch.inference_mode()
    def think(self, prompts: Sequence[Prompt], plan: bool) -> list[Thought]:
        outputs = self._network(to_device(pack(prompts, self._card), self._network.aim_kinds))
        paths = outputs.paths
        choices, modes, shift, heading, opening = (
            each.cpu().double().numpy()
            for each in (outputs.choices, paths.modes, paths.shift, paths.heading, paths.opening)
        )
        changes = paths.tilt.cpu().double().numpy()
        shift *= self._card.scales["shift"].spread
        turns = np.unwrap(grasp_turn(0, np.arctan2(heading[..., 1], heading[..., 0])), period=np.pi)

        sampled = zip(self._card.ports, self._network.readouts, outputs.summaries, strict=True)
        chunks = {key: readout.sample(x).cpu().double().numpy() for key, readout, x in sampled}

        thoughts = []
        for row, prompt in enumerate(prompts):
            path = tilts = None
            if prompt.tcp:
                hand = HandFrame.at(prompt.tcp)
                rest = np.stack([hand.yaw + turns[row], opening[row] > 0], axis=-1)
                path = np.concatenate([hand.to_base(shift[row]), rest], axis=-1)
                tilts = hand.tilt_after(changes[row]) if self._card.tilts else None
            questions = enumerate((*controls_of(self._card), *prompt.questions))
            given = [np.exp(choices[row, index, : len(q.candidates)]) for index, q in questions]
            own = (
                self._own_plan(prompt, chunks[prompt.robot][row])
                if prompt.robot in chunks
                else None
            )
            thoughts.append(Thought(given, np.exp(modes[row]), None if own else path, own, tilts))
        return thoughts

    def _own_plan(self, prompt: Prompt, chunk: np.ndarray) -> Plan:
        assert prompt.channels is not None
        rows = unscaled_actions(self._card.ports[prompt.robot], prompt.channels, chunk)
        return codec_of(self._card.robot(prompt.robot)).plan(rows)


def _with_budget(card: Card, budget: int) -> dict[str, object]:
    return card.models.model_dump() | {"sys1": card.models.sys1.model_dump() | {"budget": budget}}


def _reply(request: Sys1Request, prompt: Prompt, thought: Thought, card: Card) -> Sys1Reply:
    schema, picks = request.schema, [int(each.argmax()) for each in thought.choices]
    status, phase = Status.COMPLETE, None
    if schema.trajectory and not prompt.can_plan:
        status = Status.OBSERVE
    elif schema.trajectory and thought.own_plan and thought.own_plan.actions is not None:
        status = Status.EXECUTE  # a robot's own actions go on until its world ends the rollout
    elif schema.trajectory:
        status = list(Status)[picks[0]]
        phase = card.data.phases[picks[1]] if card.data.phases else None

    trajectory = np.zeros((len(thought.modes), 1, HORIZON, 7))
    trajectory[..., 6] = WAYPOINT_SPACING * np.arange(1, HORIZON + 1)
    if (paths := thought.paths) is not None:
        trajectory[..., :3], trajectory[..., 5] = paths[..., :3], paths[..., 4] * schema.stroke
        trajectory[..., 3], trajectory[..., 4] = np.cos(paths[..., 3]), np.sin(paths[..., 3])
    tilts = np.zeros_like(trajectory[..., :2]) if thought.tilts is None else thought.tilts
    trajectory, tilts = (each[:, :, : schema.horizon] for each in (trajectory, tilts))

    answers = [
        Answer(picks[index], question.candidates[picks[index]], thought.choices[index])
        for index, question in enumerate(request.questions, CONTROLS)
    ]
    return Sys1Reply(
        status=status,
        phase=phase,
        target_ref=picks[-1] if request.targets else None,
        answers=tuple(answers),
        mode_probabilities=thought.modes,
        trajectory=trajectory,
        tilt=tilts,
        valid_mask=np.full(trajectory.shape[:3], status is Status.EXECUTE and paths is not None),
        plan_id=uuid.uuid4().hex,
        request_version=request.version,
        observed_at=prompt.observed_at,
        plan_start=prompt.observed_at + request.delay,
        own_plan=thought.own_plan if status is Status.EXECUTE else None,
    )
