"""What ties a judge's words to the things in a picture."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from rollyard.models.text import VOCABULARY, WORD_WIDTH

_ROLES, _HUES = 4, 16
_GREY = 0.25  # in -1 .. 1: a colour that is much less vivid than this has no hue
_GAIN = 3.0
_SHIFT = 0.04  # of a view, by which a picture is moved at most in training


class NamedColours(nn.Module):
    """For each of a few roles in a sentence, where the colours that it names lie.

    A word means the same hue in every role and task. Its neighbours only choose its roles.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hues = nn.Sequential(nn.Linear(3, _HUES), nn.GELU())
        self.words = nn.Embedding(VOCABULARY, _HUES)
        self.roles = nn.Sequential(
            nn.Conv1d(WORD_WIDTH, WORD_WIDTH, 5, padding=2),
            nn.GELU(),
            nn.Conv1d(WORD_WIDTH, _ROLES, 1),
        )
        self.cells = nn.Conv2d(_ROLES, channels, 2, stride=2)
        nn.init.normal_(self.words.weight, std=0.1)

    def forward(self, pictures: Tensor, tokens: Tensor, embedded: Tensor) -> Tensor:
        """From `[B × V, 3, H, W]` and words `[B, L]`, features `[B × V, C, H / 4, W / 4]`."""
        present = (tokens > 0)[:, None]
        roles = self.roles(_GAIN * embedded.mT * present).sigmoid() * present
        asked = (roles @ self.words(tokens)).repeat_interleave(len(pictures) // len(tokens), dim=0)

        colours = functional.avg_pool2d(pictures, 2).movedim(1, -1)
        tints = colours - colours.mean(dim=-1, keepdim=True)
        tints = _GAIN * tints / (tints.norm(dim=-1, keepdim=True) + _GREY)
        hues = self.hues(tints) - self.hues(tints.new_zeros(3))
        return self.cells(_GAIN * torch.einsum("nhwc,nrc->nrhw", hues, asked))


class WordedBlock(nn.Module):
    """Two further convolutions, which read the words again and see more of a view at once."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.film = nn.GroupNorm(1, width), nn.Linear(width, width)
        self.one = nn.Conv2d(width, width // 2, 3, padding=1)
        self.two = nn.Conv2d(width // 2, width, 3, padding=1)

    def forward(self, cells: Tensor, words: Tensor) -> Tensor:
        gain, shift = self.film(words)[..., None, None].chunk(2, dim=1)
        more = torch.addcmul(shift, self.one(self.norm(cells)), 1 + gain)
        return cells + self.two(functional.gelu(more))


def shifted(pictures: Tensor) -> Tensor:
    """By whole pixels. A scene that stays in place is easier to learn by heart than the words."""
    for axis in (2, 3):
        size = pictures.shape[axis]
        most = round(_SHIFT * size)
        shifts = torch.randint(-most, most + 1, (len(pictures), 1), device=pictures.device)
        read = (torch.arange(size, device=pictures.device) + shifts).clamp(0, size - 1)
        read = read[:, None, :, None].movedim(2, axis).expand_as(pictures)
        pictures = pictures.gather(axis, read)
    return pictures
