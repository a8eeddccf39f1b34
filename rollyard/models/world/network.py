"""The compact world model: joint flow matching of every view and the robot's state."""

from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.card import Card
from rollyard.models.judge.network import JudgeBatch, JudgeNetwork
from rollyard.models.learner import Term, masked_term
from rollyard.models.vision import to_unit_range
from rollyard.models.world.blocks import Block, rotary_angles
from rollyard.models.world.state import LAG_SIZE, STATE_SIZE
from rollyard.platform.records.controls import CONTROL_SIZE

_STATE_WEIGHT = 2.0
_MOVING_WEIGHT = 4.0  # added to the weight of pixels that change
_VIDEO_GAIN = 30.0  # brings the pixel error to the size of the normalised state's


@dataclass(frozen=True)
class Past:
    """What a transition is conditioned on."""

    frames: Tensor  # uint8 [B, context, V, H, W, 3]
    state: Tensor  # [B, STATE_SIZE], at the last of them
    controls: Tensor  # [B, interval, CONTROL_SIZE]


@dataclass(frozen=True)
class WorldBatch:
    past: Past
    frames: Tensor  # uint8 [B, interval, V, H, W, 3]
    lag: Tensor  # [B, interval, LAG_SIZE]
    judge: JudgeBatch


class WorldNetwork(nn.Module):
    """It carries a judge trained on the same clips, so that a checkpoint can score its rollouts."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self._config = config = card.models.world
        width, pixels = config.width, config.patch**2 * 3
        self._grid = (len(card.data.views), *[card.data.image_size // config.patch] * 2)

        self.past_video = nn.Linear(config.context * pixels, width)
        self.noisy_video = nn.Linear(config.interval * pixels, width)
        self.past_state = nn.Linear(STATE_SIZE, width)
        self.noisy_state = nn.Linear(config.interval * LAG_SIZE, width)
        self.condition = nn.Sequential(
            nn.Linear(config.interval * CONTROL_SIZE + STATE_SIZE + 1, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
        )
        self.places = nn.Parameter(0.1 * torch.randn(*self._grid, width).flatten(0, 2))
        self.blocks = nn.ModuleList(Block(width, config.heads) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        # For each pixel: a motion in the last frame, a new colour, and the share of each.
        self.video_head = nn.Linear(width, config.interval * config.patch**2 * 6)
        self.state_head = nn.Linear(width, config.interval * LAG_SIZE)
        self.judge = JudgeNetwork(card)

        for layer in (self.video_head, self.noisy_video):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def denoise(
        self, past: Past, context: Tensor, video: Tensor, lag: Tensor, progress: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The clean future, from noisy `video` and `lag` at one shared `progress` from 0 to 1.

        `context` is the past's frames in -1 .. 1. The noisy state comes last among the tokens,
        where nothing attends to it, so video never depends on it.
        """
        dtype, state = self.places.dtype, past.state.to(self.places.dtype)
        told = torch.cat([past.controls.flatten(1), past.state, progress[:, None]], dim=1)
        condition = self.condition(told.to(dtype))

        seen = self.past_video(self._patches(context).to(dtype)) + self.places
        # Near pure noise the noisy video says nothing, and would only drown the rest.
        hint = self.noisy_video(self._patches(video).to(dtype)) * progress[:, None, None].to(dtype)
        ends = [self.past_state(state), self.noisy_state(lag.flatten(1).to(dtype))]
        tokens = torch.cat([seen + hint, torch.stack(ends, dim=1)], dim=1)

        angles = rotary_angles(self._positions(), self._config.width // self._config.heads)
        for block in self.blocks:
            tokens = block(tokens, condition, angles, readable=tokens.shape[1] - 1)

        tokens = self.norm(tokens)
        clean_lag = self.state_head(tokens[:, -1]).float().view(lag.shape)
        return self._paint(self.video_head(tokens[:, :-2]).float(), context[:, -1]), clean_lag

    def forward(self, batch: WorldBatch) -> dict[str, Term]:
        context, video = (to_unit_range(x, batch.lag) for x in (batch.past.frames, batch.frames))
        moving = (video - context[:, -1:]).abs().amax(dim=-1) > 0.1

        progress = torch.rand(len(video), device=video.device) ** 2
        noisy = [
            torch.lerp(torch.randn_like(x), x, _spread(progress, x)) for x in (video, batch.lag)
        ]
        level = torch.rand_like(progress) * self._config.context_noise
        context = context + _spread(level, context) * torch.randn_like(context)
        clean_video, clean_lag = self.denoise(batch.past, context, noisy[0], noisy[1], progress)

        pixels = (clean_video - video).square().mean(dim=-1) * (1 + _MOVING_WEIGHT * moving)
        state = functional.smooth_l1_loss(clean_lag, batch.lag, reduction="none")
        every = torch.ones_like(progress, dtype=torch.bool)
        return {
            "video": masked_term(_VIDEO_GAIN * pixels.flatten(1).mean(dim=1), every),
            "state": masked_term(state.flatten(1).mean(dim=1), every, _STATE_WEIGHT),
            **self.judge(batch.judge),
        }

    def sample(self, past: Past, video: Tensor, lag: Tensor) -> tuple[Tensor, Tensor]:
        """Euler steps from the given noise to uint8 frames and normalised lag."""
        context, steps = to_unit_range(past.frames, lag), self._config.sampling_steps
        for step in range(steps):
            progress = lag.new_full((len(lag),), step / steps)
            clean_video, clean_lag = self.denoise(past, context, video, lag, progress)
            share = 1 / (steps - step)
            video, lag = video.lerp(clean_video, share), lag.lerp(clean_lag, share)
        return ((video + 1) * 127.5).round().clamp(0, 255).to(torch.uint8), lag

    def _patches(self, video: Tensor) -> Tensor:
        size = self._config.patch
        return rearrange(video, "b t v (h p) (w q) c -> b (v h w) (t p q c)", p=size, q=size)

    def _positions(self) -> Tensor:
        """Views of one moment share t. The two state tokens stand before and after them."""
        view, row, column = torch.ones(self._grid, device=self.places.device).nonzero().T
        video = torch.stack([torch.ones_like(view), row, column, view], dim=1)
        return torch.cat([video, video.new_tensor([[0, 0, 0, 0], [2, 0, 0, 0]])]).float()

    def _paint(self, head: Tensor, last: Tensor) -> Tensor:
        """Most of a future frame is the last one moved, so moving it keeps edges sharp."""
        (views, rows, _), size = self._grid, self._config.patch
        pattern = "b (v h w) (t p q c) -> (b v) (t h p) (w q) c"
        head = rearrange(head, pattern, v=views, h=rows, p=size, q=size, c=6)
        motion, colour, share = head.split([2, 3, 1], dim=-1)

        line = torch.linspace(-1, 1, rows * size, device=head.device)
        still = torch.stack(
            torch.meshgrid(line, line.repeat(self._config.interval), indexing="xy"), -1
        )
        source = rearrange(last, "b v h w c -> (b v) c h w")
        moved = functional.grid_sample(
            source, still + 0.1 * motion, padding_mode="border", align_corners=True
        )

        painted = torch.lerp(moved.permute(0, 2, 3, 1), colour, (share - 3).sigmoid())
        return rearrange(painted, "(b v) (t h) w c -> b t v h w c", v=views, h=rows * size)


def _spread(values: Tensor, like: Tensor) -> Tensor:
    """One value for each example, shaped to broadcast over `like`."""
    return values.view(-1, *[1] * (like.dim() - 1))
