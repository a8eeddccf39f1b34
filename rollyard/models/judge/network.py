"""The judge: from one frame's views and the target's name, is the target up?"""

from dataclasses import dataclass

from einops import rearrange, repeat
from torch import Tensor, nn

from rollyard.models.card import Card
from rollyard.models.learner import Term, masked_term
from rollyard.models.text import TextEncoder
from rollyard.models.vision import ImageEncoder


@dataclass(frozen=True)
class JudgeBatch:
    views: Tensor  # uint8 [B, V, H, W, 3]
    target: Tensor  # [B, L] words
    lifted: Tensor  # bool [B]


class JudgeNetwork(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        config, width = card.models.judge, card.models.judge.width
        self.text = TextEncoder(width)
        self.images = ImageEncoder(config.channels, width)
        self.head = nn.Sequential(
            nn.Linear(2 * len(card.data.views) * width, width), nn.GELU(), nn.Linear(width, 1)
        )

    def logits(self, views: Tensor, target: Tensor) -> Tensor:
        count = len(views)
        wanted = repeat(self.text(target)[1], "b d -> (b v) d", v=views.shape[1])
        cells = self.images(views.flatten(0, 1), wanted).flatten(2)
        pooled = rearrange([cells.mean(2), cells.amax(2)], "p (b v) d -> b (p v d)", b=count)
        return self.head(pooled)[:, 0].float()

    def forward(self, batch: JudgeBatch) -> dict[str, Term]:
        losses = nn.functional.binary_cross_entropy_with_logits(
            self.logits(batch.views, batch.target), batch.lifted.float(), reduction="none"
        )
        return {"judge": masked_term(losses, losses.new_ones(1).bool(), weight=0.2)}
