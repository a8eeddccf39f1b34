"""One transformer that denoises every view and the robot's state together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import cast

import torch
from einops import rearrange
from torch import Tensor, nn

from rollyard.models.card import Card
from rollyard.models.world.attention import Attention, rotate, token_positions, turns_of
from rollyard.models.world.backbones.compact import CompactBackbone
from rollyard.models.world.backbones.guide import Guide
from rollyard.models.world.backbones.interface import Backbone, Sources, Text
from rollyard.models.world.backbones.painter import last_picture, to_frames
from rollyard.models.world.chunks import Chunks
from rollyard.models.world.config import WorldConfig
from rollyard.models.world.ports import Ports
from rollyard.models.world.survey import Survey
from rollyard.platform.core.errors import RollyardError


@dataclass(frozen=True)
class Past:
    """All that a noisy chunk may know, beside its own actions."""

    keys_values: list[tuple[Tensor, Tensor]]  # for each layer
    sources: Sources
    state: Tensor  # [B, 1, S], at the end of the last clean chunk
    commands: Tensor  # [B, 2, C], of the first frame and of that chunk
    text: Text


class WorldNetwork(Ports):
    """Its own ports are for Rollyard's arms. Each imported robot has others, under `bodies`."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.config = config = card.models.world
        self.backbone = backbone = _backbone(config)
        self._known_angles: dict[tuple, Tensor] = {}  # so that a pass copies nothing to the device
        for cameras in card.cameras:
            if cameras.image_size % backbone.stride:
                raise RollyardError(
                    f"This backbone needs views of a multiple of {backbone.stride} px, and the "
                    f"shards have {cameras.image_size}. Collect with another --image-size."
                )

        self.guide = Guide(config.width, config.patch) if config.guided else None
        self._as_tokens = config.actions == "tokens"
        self.noise_gain = nn.Parameter(torch.zeros(()))
        self.add_layers(card, backbone, "")
        known = (each.key for each in card.embodiments if card.knows(each.key))
        self.bodies = nn.ModuleDict({key: Ports().add_layers(card, backbone, key) for key in known})

    def encode(self, frames: Tensor) -> Tensor:
        """uint8 `[B, T, 5, V, H, W, 3]` to latents. Each view is encoded alone, unless tiled."""
        if self.config.views == "tiling":
            frames = rearrange(frames, "b t f v h w c -> b t f 1 h (v w) c")
        clips = frames.transpose(2, 3)
        return self.backbone.encode(clips.flatten(0, 2)).unflatten(0, clips.shape[:3])

    def decode(self, latents: Tensor, before: Tensor) -> Tensor:
        """One chunk, and the frame before it `[B, V, H, W, 3]`, to uint8 `[B, 4, V, H, W, 3]`."""
        tiles = before.shape[1] if self.config.views == "tiling" else 1
        before = rearrange(before, "b (v k) h w c -> (b v) h (k w) c", k=tiles)
        frames = self.backbone.decode(latents.flatten(0, 2), before)
        frames = (255 * frames).round().clamp(0, 255).to(torch.uint8)
        return rearrange(frames, "(b v) f h (k w) c -> b f (v k) h w c", b=len(latents), k=tiles)

    def remember(self, clean: Chunks, text: Text) -> Tensor:
        """The keys and values `[B, layers, 2, n, heads, D]` of one clean chunk."""
        attention = Attention(self._angles(range(1), clean.video))
        state, noise = clean.end_state, clean.lag.new_zeros(len(clean.lag))
        token = self._ports(clean).clean_state(state.to(self._dtype))
        self._transform(clean, self._steering(clean, state), token, noise, None, text, attention)
        return attention.kept()

    def past(
        self,
        memories: Sequence[Tensor],
        first: Chunks,
        last: Chunks,
        text: Text,
        earlier: Tensor | None,
    ) -> Past:
        """`memories` are the first frame's and the latest chunks'. They get their times here."""
        turns = turns_of(self._angles(range(-len(memories), 0), first.video))
        keys, values = self._joined(memories, turns)
        pairs = list(zip(keys.unbind(dim=1), values.unbind(dim=1), strict=True))
        sights = (first.sight, last.sight) if first.sight and last.sight else ()
        sources = Sources(first.video[:, 0], last.video[:, 0], sights, earlier=earlier)
        commands = torch.cat([first.commands, last.commands], dim=1)
        return Past(pairs, sources, last.end_state, commands, text)

    def forward(self, past: Past, noisy: Chunks, levels: Tensor) -> Chunks:
        """The clean chunks. `levels` `[2, B]` are the noise levels of video and state."""
        chunks = noisy.video.shape[1]
        attention = Attention(self._angles(range(chunks), noisy.video), past.keys_values, chunks)
        level = levels[1].view(-1, 1, 1).expand(-1, chunks, 1)
        # The noisy state is turned down where it says nothing. A distilled model learns to turn
        # it up again, since there the noise chooses the future.
        told = torch.cat([noisy.lag.flatten(2) * (1 - level + self.noise_gain), level], dim=-1)
        ports = self._ports(noisy)
        token = ports.noisy_state(told.to(self._dtype))
        steering = self._steering(noisy, past.state.expand(-1, chunks, -1))

        sights = (*past.sources.sights, noisy.sight) if noisy.sight else ()
        sources = replace(past.sources, sights=sights, steering=steering)
        tokens = self._transform(noisy, steering, token, levels[0], sources, past.text, attention)
        if ports.survey is not None:
            with torch.no_grad():
                commands = torch.cat([past.commands, noisy.commands], dim=1)
                first = last_picture(sources.first, self.backbone.stride)
                sources = replace(sources, homographies=ports.survey(commands, first))
        pictures = tokens[:, :, : -1 - self._as_tokens]
        return noisy.holding(
            self.backbone.estimate(pictures, noisy.video, levels[0], sources),
            ports.state_head(tokens[:, :, -1]).float().view(noisy.lag.shape),
        )

    def survey_error(self, clip: Chunks) -> Tensor:
        """Of each example, from its first frame and a stretch of true chunks."""
        survey, frames = self._ports(clip).survey, to_frames(clip.video, self.backbone.stride)
        assert survey is not None
        return survey.error(clip.commands, frames.movedim(-1, -3))

    def compilable(self) -> list[tuple[nn.Module, str]]:
        guide = [(self.guide, "forward")] if self.guide is not None else []
        surveys = [(each, "forward") for each in self.modules() if isinstance(each, Survey)]
        return [(self, "_joined"), *guide, *surveys, *self.backbone.compilable()]

    @property
    def _dtype(self) -> torch.dtype:
        return self.state_head.weight.dtype

    def _joined(self, memories: Sequence[Tensor], turns: Tensor) -> tuple[Tensor, Tensor]:
        keys, values = (torch.cat([each[:, :, k] for each in memories], dim=2) for k in (0, 1))
        return rotate(keys, turns), values

    def _ports(self, chunks: Chunks) -> Ports:
        return cast(Ports, self.bodies[chunks.body]) if chunks.body else self

    def _steering(self, chunks: Chunks, state: Tensor) -> Tensor:
        told = torch.cat([chunks.controls.flatten(2), state], dim=-1)
        return self._ports(chunks).actions(told.to(self._dtype))

    def _transform(
        self,
        chunks: Chunks,
        steering: Tensor,
        state_token: Tensor,
        noise: Tensor,
        sources: Sources | None,
        text: Text,
        attention: Attention,
    ) -> Tensor:
        extras = [state_token]
        if self._as_tokens:
            extras.insert(0, steering)
            steering = steering.new_zeros(*steering.shape[:2], self.backbone.steering_width)

        positions = self._positions(range(1), chunks.video, 0)
        pictures = self.backbone.embed(chunks.video, noise, positions, sources)
        if self.guide is not None:
            pictures = pictures + self.guide(chunks.sight, chunks.video.shape[3:5], sources)
        tokens = torch.cat([pictures, torch.stack(extras, dim=2)], dim=2)
        return self.backbone.transform(tokens, noise, steering, text, attention)

    def _positions(self, times: range, latents: Tensor, extras: int) -> Tensor:
        in_time = self.config.views == "time"
        return token_positions(times, latents.shape[2:5], extras, in_time, latents.device)

    def _angles(self, times: range, latents: Tensor) -> Tensor:
        if (key := (times, latents.shape[2:5], latents.device)) not in self._known_angles:
            rates = self.backbone.rates(*latents.shape[3:5]).to(latents.device)
            self._known_angles[key] = self._positions(times, latents, 1 + self._as_tokens) @ rates
        return self._known_angles[key]


def _backbone(config: WorldConfig) -> Backbone:
    if config.backbone == "compact":
        return CompactBackbone(config)
    if not find_spec("diffusers"):
        raise RollyardError(f"{config.backbone} needs diffusers. Install rollyard[video].")
    if config.backbone == "wan":
        from rollyard.models.world.backbones.wan import WanBackbone

        return WanBackbone(config)
    from rollyard.models.world.backbones.minimax import MiniMaxBackbone

    return MiniMaxBackbone(config)
