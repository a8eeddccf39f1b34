"""A policy that is no Sys1, for the world model's agreement study: plain behaviour cloning.

python benchmarks/cloned_policy.py STORE... --out FOLDER --device cuda
rollyard evaluate --policy 'benchmarks.cloned_policy:Cloned#FOLDER/policy.yaml' ...
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.nn import functional

import rollyard
from rollyard.models.text import MAX_WORDS, TextEncoder, tokenize
from rollyard.models.vision import stacked_views, to_unit_range
from rollyard.models.world.sight import centres
from rollyard.platform.core.episode import ArmTrack

STEPS, HANDS, VIEWS, POINTS, WIDTH = 8, 2, 2, 32, 256
UNITS = np.array([0.05] * 3 + [0.3] * 3 + [0.05])  # of a shift (m), a turn (rad) and an opening (m)
_STATE, _STROKE = 14, 0.1  # numbers for each hand, and m


class Network(nn.Module):
    """The words choose points in each view, and the points and the state give the next moves."""

    def __init__(self) -> None:
        super().__init__()
        self.text, self.state = TextEncoder(64), nn.Linear(HANDS * _STATE, 64)
        self.convolutions = nn.ModuleList(
            [nn.Conv2d(3, 32, 4, 4), nn.Conv2d(32, 32, 3, padding=1)]
            + [nn.Conv2d(32, 32, 3, padding=each, dilation=each) for each in (2, 1)]
        )
        self.film = nn.Sequential(nn.SiLU(), nn.Linear(128, VIEWS * 4 * 2 * 32))
        self.points = nn.Conv2d(32, POINTS, 1)
        self.head = nn.Sequential(
            *(nn.Linear(VIEWS * 3 * POINTS + 128, WIDTH), nn.SiLU()),
            *(layer for _ in range(2) for layer in (nn.Linear(WIDTH, WIDTH), nn.SiLU())),
            nn.Linear(WIDTH, HANDS * STEPS * len(UNITS) + 1),
        )

    def forward(self, views: Tensor, words: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The moves `[B, STEPS, HANDS, 7]`, and the logit that the task is done."""
        told = torch.cat([self.text(words), self.state(state)], dim=1)
        films = self.film(told).view(-1, 4, 2, 32, 1, 1).unbind(dim=1)
        features = to_unit_range(views, state).flatten(0, 1).movedim(-1, 1)
        for depth, (layer, film) in enumerate(zip(self.convolutions, films, strict=True)):
            more = functional.group_norm(layer(features), 4) * (1 + film[:, 0]) + film[:, 1]
            features = functional.silu(more) + (features if depth else 0)

        heat = self.points(features).flatten(2)
        places = (4 * heat).softmax(dim=2) @ centres(features.shape[2:], heat.device).flatten(1).T
        seen = torch.cat([2 * places.flatten(1), heat.amax(dim=2)], dim=1).view(len(state), -1)
        found = self.head(torch.cat([seen, told], dim=1))
        return found[:, 1:].view(-1, STEPS, HANDS, len(UNITS)), found[:, 0]


class Cloned:
    def __init__(self, weights: str, device: str) -> None:
        torch.set_num_threads(1)
        self._network, self._device = Network().to(device).eval(), device
        self._network.load_state_dict(load_file(weights))

    @torch.inference_mode()
    def decide(self, requests: Sequence[rollyard.Request]) -> list[rollyard.Decision]:
        seen = [each.observation for each in requests]
        tracks = [(ArmTrack.of([each.state]), ArmTrack.of([each.commanded])) for each in seen]
        given = (
            torch.from_numpy(stacked_views(seen)),
            tokenize([each.instruction for each in requests]),
            torch.from_numpy(np.concatenate([states_of(*each) for each in tracks])),
        )
        moves, done = self._network(*(each.to(self._device) for each in given))
        return [
            rollyard.Decision(rollyard.Status.COMPLETE)
            if is_done
            else rollyard.Decision(rollyard.Status.EXECUTE, plan_of(own, commanded.tcp[0]))
            for own, is_done, (_, commanded) in zip(
                moves.cpu().numpy(), (done > 0).tolist(), tracks, strict=True
            )
        ]


def states_of(measured: ArmTrack, commanded: ArmTrack) -> np.ndarray:
    """`[T, HANDS × _STATE]`"""
    axes = _turns(commanded.tcp).as_matrix().reshape(*commanded.gripper.shape, 9)
    openings = np.stack([measured.gripper, commanded.gripper], axis=-1) / UNITS[-1]
    own = np.concatenate([10 * (commanded.tcp[..., :3] - (0.5, 0, 0.1)), axes, openings], axis=-1)
    return _for_two(own).reshape(len(own), -1)


def moves_of(commanded: ArmTrack) -> np.ndarray:
    """For each frame, the next set-points from where its own is: `[T, STEPS, HANDS, 7]`."""
    count = len(commanded.tcp)
    later = (np.arange(count)[:, None] + np.arange(1, 1 + STEPS)).clip(max=count - 1)
    then = commanded.tcp[later]
    now = np.repeat(commanded.tcp[:, None], STEPS, axis=1)
    turns = (_turns(then) * _turns(now).inv()).as_rotvec()
    moves = (then - now)[..., :3], turns, commanded.gripper[later][..., None]
    return _for_two(np.concatenate(moves, axis=-1) / UNITS)


def plan_of(moves: np.ndarray, tcp: np.ndarray) -> rollyard.Plan:
    """From one frame's `moves_of`, and its commanded poses `[E, 7]`."""
    shifts, turns, openings = np.split(moves[:, : len(tcp)] * UNITS, [3, 6], axis=-1)
    attitudes = (Rotation.from_rotvec(turns) * _turns(tcp)).as_quat(scalar_first=True)
    rows = np.concatenate([tcp[:, :3] + shifts, attitudes, openings.clip(0, _STROKE)], axis=-1)
    return rollyard.Plan.of_rows(0.1 * np.arange(1, 1 + STEPS), rows.reshape(STEPS, -1))


def _turns(tcp: np.ndarray) -> Rotation:
    return Rotation.from_quat(np.array(tcp[..., 3:]), scalar_first=True)


def _for_two(hands: np.ndarray) -> np.ndarray:
    """A single arm's partner is all zeros."""
    padding = [(0, 0)] * (hands.ndim - 2) + [(0, HANDS - hands.shape[-2]), (0, 0)]
    return np.pad(hands, padding).astype(np.float32)


def examples_of(episode: rollyard.Episode) -> list[Tensor]:
    views = np.stack([episode.views[name].frames for name in sorted(episode.views)], axis=1)
    case, frames = episode.info.case, torch.arange(len(episode))
    words = tokenize([case.goals[0].instruction])
    return [
        torch.from_numpy(views),
        functional.pad(words, (0, MAX_WORDS - words.shape[1])).expand(len(episode), -1),
        torch.from_numpy(states_of(episode.measured, episode.executed)),
        torch.from_numpy(moves_of(episode.executed)),
        (frames >= len(episode) - 1 - case.hold_steps).float(),
    ]


def train(stores: Sequence[Path], steps: int, batch: int, device: str) -> Network:
    episodes = (x for store in stores for x in rollyard.EpisodeStore(store) if x.info.success)
    columns = zip(*([x.to(device) for x in examples_of(each)] for each in episodes), strict=True)
    examples = [*map(torch.cat, columns)]

    torch.manual_seed(0)
    network = Network().to(device)
    optimiser = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, steps, pct_start=0.05)
    for _ in range(steps):
        rows = torch.randint(len(examples[0]), (batch,), device=device)
        *given, wanted, is_done = (each[rows] for each in examples)
        moves, done = network(*given)
        loss = functional.l1_loss(moves, wanted)
        loss = loss + 0.1 * functional.binary_cross_entropy_with_logits(done, is_done)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=8000)
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()

    network = train(options.stores, options.steps, options.batch, options.device)
    options.out.mkdir(parents=True, exist_ok=True)
    save_file(network.state_dict(), weights := options.out.resolve() / "weights.safetensors")
    arguments = {"weights": str(weights), "device": options.device}
    (options.out / "policy.yaml").write_text(json.dumps({"arguments": arguments}))


if __name__ == "__main__":
    main()
