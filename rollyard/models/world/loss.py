"""The world model's stages of training."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from rollyard.models.card import Card, scale_name
from rollyard.models.judge.network import JudgeBatch, JudgeNetwork, Verdicts
from rollyard.models.training.learner import Learner, Term, masked_term
from rollyard.models.world.backbones.painter import last_picture
from rollyard.models.world.chunks import LEAD_IN, Chunks
from rollyard.models.world.flow import Exercise, blend, imitation, noise_levels, noised, softened
from rollyard.models.world.network import Past, WorldNetwork
from rollyard.models.world.perceptual import perceptual_error
from rollyard.platform.records.controls import INTERVAL

_STATE_WIDTH = 0.2  # of the robust error, in spreads


@dataclass(frozen=True)
class WorldBatch:
    """Its chunks are the episode's first frame, the context, and those to predict."""

    frames: Tensor  # uint8 [B, 2 + 4 × (T - 1), V, H, W, 3]: the first frame, then a stretch
    numbers: Chunks
    texts: Any  # what the backbone reads: strings, or for the compact one their tokens
    judge: JudgeBatch
    earlier: Tensor | None = None  # for a memory: the last frames of the chunks before, in order
    verdicts: Verdicts | None = None  # of the chunks to predict, if the judge is to read those


class Unrolling(nn.Module):
    """Walks along a clip as a rollout would, with a window of clean chunks behind it."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.network = WorldNetwork(card)

    def encode(self, batch: WorldBatch) -> Chunks:
        first = batch.frames[:, :1, None].expand(-1, -1, LEAD_IN, -1, -1, -1, -1)
        rest = batch.frames[:, 1:].unfold(1, LEAD_IN, INTERVAL).movedim(-1, 2)
        return replace(batch.numbers, video=self.network.encode(torch.cat([first, rest], dim=1)))

    def forward(
        self,
        clip: Chunks,
        batch: WorldBatch,
        visit: Callable[[Past, Chunks], Chunks],
        stride: int = 1,
    ) -> None:
        """`visit` gets each `stride` chunks with their past, and returns those that follow it."""
        network, config = self.network, self.network.config
        text, start = network.backbone.read(batch.texts), 1 + config.context

        def remember(chunk: Chunks) -> Tensor:
            if self.training:
                level = config.learning.context_noise * torch.rand_like(chunk.lag[:, 0, 0, 0])
                noise = level.view(-1, 1, 1, 1, 1, 1) * torch.randn_like(chunk.video)
                chunk = replace(chunk, video=chunk.video + noise)
            return network.remember(chunk, text)

        # Laid out as the chunks that `visit` returns, or a compiled pass would be compiled twice.
        given = (clip[index : index + 1] for index in range(start))
        first, *older, last = (x.holding(x.video.contiguous(), x.lag.contiguous()) for x in given)
        anchor, window = remember(first), deque(map(remember, older), maxlen=config.context)
        ends = [] if batch.earlier is None else [*batch.earlier.unbind(dim=1)]
        for index in range(start, clip.video.shape[1], stride):
            window.append(remember(last))
            earlier = None
            if ends:
                earlier = torch.stack([ends[-age] for age in config.memory_ages], dim=1)
                ends.append(network.decode(last.video, ends[-1])[:, -1])
            past = network.past([anchor, *window], first, last, text, earlier)
            last = visit(past, clip[index : index + stride])


class WorldLearner(Learner):
    """It carries a judge trained on the same clips, so that a checkpoint can score its rollouts."""

    def __init__(self, card: Card) -> None:
        super().__init__()
        self._config, self._learning = card.models.world, card.models.world.learning
        self.world = Unrolling(card)
        self.judge = JudgeNetwork(card)
        self.keeps_start = self._learning.stage == "distil"
        # A recorded pass is found by its shapes, which two robots may share.
        robots = filter(card.knows, ("", *(each.key for each in card.embodiments)))
        sizes = [len(card.scales[scale_name(body, "controls")].mean) for body in robots]
        self.recordable = self._config.backbone == "compact" and len(set(sizes)) == len(sizes)

    def counts(self, batch: WorldBatch) -> dict[str, int]:
        visits = 1 if self._learning.stage == "bidirectional" else self._learning.chunks
        own = dict.fromkeys(("video", "state"), visits * len(batch.frames))
        own |= {"survey": len(batch.frames)} if self._config.channels else {}
        own |= {"perceptual": len(batch.frames)} if self._learning.perceptual_weight else {}
        own |= {"judge_on_own": batch.verdicts.count} if batch.verdicts else {}
        return own | self.judge.counts(batch.judge)

    def recomputable(self) -> list[tuple[nn.Module, str]]:
        return [(self.world.network, "remember"), (self.world.network, "forward")]

    def compilable(self) -> list[tuple[nn.Module, str]]:
        return self.world.network.compilable()

    def forward(self, batch: WorldBatch) -> dict[str, Term]:
        clip, errors = self.world.encode(batch), list[tuple[Tensor, Tensor]]()
        bidirectional = self._learning.stage == "bidirectional"
        own = torch.rand(len(clip.lag), device=clip.lag.device) < self._learning.own_share
        taught = self._taught(clip, batch, own) if self._learning.stage == "distil" else None
        befores = iter(clip.video[:, self._config.context :].unbind(dim=1))
        latents = list[tuple[Tensor, Tensor]]()

        def learn(past: Past, clean: Chunks) -> Chunks:
            exercise, following = next(taught) if taught else (self._exercise(clean, own), None)
            noisy, levels, wanted = exercise
            found = self.world.network(past, noisy, levels)
            error = self.world.network.backbone.error
            video = error(found.video, wanted.video, levels[0], next(befores))
            state = (found.lag - wanted.lag).square().flatten(1)
            state = softened(state, _STATE_WIDTH) if self._learning.robust_error else state
            errors.append((video, state.mean(dim=1)))
            latents.append((found.video, wanted.video))
            return following or _mixed(clean, found, own)

        self.world(clip, batch, learn, self._learning.chunks if bidirectional else 1)
        video, state = map(torch.cat, zip(*errors, strict=True))
        every = torch.ones_like(video, dtype=torch.bool)
        terms = {
            "video": masked_term(video, every),
            "state": masked_term(state, every, self._learning.state_weight),
        }
        if self._config.channels:
            terms["survey"] = masked_term(self.world.network.survey_error(clip), every[: len(own)])
        return terms | self._terms_of_pictures(latents, batch.verdicts) | self.judge(batch.judge)

    def _terms_of_pictures(
        self, latents: list[tuple[Tensor, Tensor]], verdicts: Verdicts | None
    ) -> dict[str, Term]:
        """Of each chunk's last frame, which a policy acts on. `latents` are drawn and wanted."""
        learning, patch, terms = self._learning, self._config.patch, dict[str, Term]()
        if not (verdicts or learning.perceptual_weight):
            return terms
        drawn = torch.cat([last_picture(each, patch) for each, _ in latents], dim=1)
        if learning.perceptual_weight:
            wanted = torch.cat([last_picture(each, patch) for _, each in latents], dim=1)
            dtype = self.world.network.noise_gain.dtype
            errors = perceptual_error(learning.perceptual_network, drawn, wanted, dtype)
            every = torch.ones_like(errors, dtype=torch.bool)
            terms["perceptual"] = masked_term(errors, every, learning.perceptual_weight)
        if verdicts:
            shown = drawn if learning.judge_steers else drawn.detach()
            frames = (127.5 * (shown + 1)).clamp(0, 255).movedim(3, -1)
            terms["judge_on_own"] = self.judge.error_on(frames, verdicts)
        return terms

    def _exercise(self, clean: Chunks, own: Tensor) -> Exercise:
        video, state = torch.rand(2, len(own), device=own.device).masked_fill(own, 1)
        aligned = self._learning.aligned_denoising
        levels = noise_levels(self._config, video, None if aligned else state)
        return Exercise(noised(clean, levels), levels, clean)

    @torch.no_grad()
    def _taught(
        self, clip: Chunks, batch: WorldBatch, own: Tensor
    ) -> Iterator[tuple[Exercise, Chunks]]:
        """For each chunk, an exercise from the first weights, and the context that follows it."""
        taught = []

        def teach(past: Past, clean: Chunks) -> Chunks:
            exercise, made = imitation(partial(self.world.network, past), self._config, clean)
            taught.append((exercise, _mixed(clean, made, own)))
            return taught[-1][1]

        teacher = self._start_of("world")
        functional_call(self.world, teacher, (clip, batch, teach), tie_weights=False)
        return iter(taught)


def _mixed(clean: Chunks, made: Chunks, own: Tensor) -> Chunks:
    """A prediction from pure noise holds nothing of its target, so it may be the context."""
    made = made.holding(made.video.detach(), made.lag.detach())
    return blend(clean, made, own.float().expand(2, -1))
