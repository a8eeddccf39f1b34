"""The compact backbone: words, views, a reference picture and the body, read together."""

import torch
from einops import rearrange, repeat
from torch import Tensor, nn

from rollyard.models.card import Card
from rollyard.models.sys1.prompt import BODY_SIZE, PromptBatch
from rollyard.models.text import MAX_WORDS, TextEncoder
from rollyard.models.vision import STRIDE, ImageEncoder


class CompactBackbone(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        config, width = card.models.sys1, card.models.sys1.width
        cells = len(card.data.views) * (card.data.image_size // STRIDE) ** 2

        self.text = TextEncoder(width)
        self.order = nn.Parameter(0.2 * torch.randn(MAX_WORDS, width))
        self.images = ImageEncoder(config.channels, width)
        self.places = nn.Parameter(0.5 * torch.randn(cells, width))
        self.reference = nn.Linear(width, width)
        self.body = nn.Sequential(nn.Linear(BODY_SIZE, width), nn.GELU(), nn.Linear(width, width))

        layer = nn.TransformerEncoderLayer(
            width, config.heads, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(
            layer, config.layers, nn.LayerNorm(width), enable_nested_tensor=False
        )

    def forward(self, batch: PromptBatch) -> tuple[Tensor, Tensor]:
        """Tokens `[B, N, D]`, the body's first, and which of them are padding `[B, N]`."""
        words, gist = self.text(batch.text)
        words = words + self.order[: words.shape[1]]
        count, views = batch.has_view.shape

        pictures = self.images(batch.references, gist[batch.reference_owner]).amax(dim=(2, 3))
        has_reference = (batch.reference_of > 0)[:, None]
        reference = (
            nn.functional.embedding(batch.reference_of, self.reference(pictures)) * has_reference
        )

        wanted = repeat(gist + reference, "b d -> (b v) d", v=views)
        cells = self.images(batch.views.flatten(0, 1), wanted)
        cells = rearrange(cells, "(b v) d h w -> b (v h w) d", b=count) + self.places
        body = self.body(batch.body.to(words.dtype)) * batch.has_body[:, None]

        tokens = torch.cat([body[:, None], reference[:, None], words, cells], dim=1)
        seen = batch.has_view.repeat_interleave(cells.shape[1] // views, dim=1)
        always = torch.ones_like(has_reference)
        padding = ~torch.cat([always, has_reference, batch.text > 0, seen], dim=1)
        return self.layers(tokens, src_key_padding_mask=padding), padding
