"""Self-attention for every backbone: four rotary axes, a memory, and a state that stays unread."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.nn import functional

_VIEW_DELAY = 32  # chunks between views, when they follow one another in time


def token_positions(
    times: range, grid: tuple[int, ...], extras: int, views_in_time: bool, device: torch.device
) -> Tensor:
    """(t, h, w, v) of the tokens of some chunks `[T × (V·h·w + extras), 4]`.

    Simultaneous views share t. The tokens that are no pictures come last, at the first corner.
    """
    axes = [torch.arange(size, device=device) for size in grid]
    view, row, column = torch.cartesian_prod(*axes).T
    time = _VIEW_DELAY * view * views_in_time
    chunk = torch.stack([time, row, column, view * (not views_in_time)], dim=1)
    positions = functional.pad(chunk, (0, 0, 0, extras)).repeat(len(times), 1, 1)
    positions[..., 0] += torch.arange(times.start, times.stop, device=device)[:, None]
    return positions.flatten(0, 1).float()


def turns_of(angles: Tensor) -> Tensor:
    """From `[N, D / 2]`, how much of itself and of its neighbour a channel takes `[2, N, 1, D]`."""
    cosine, sine = angles.cos(), angles.sin()
    pairs = (torch.stack(each, dim=-1) for each in ((cosine, cosine), (-sine, sine)))
    return torch.stack([*pairs]).flatten(2)[:, :, None]


def rotate(heads: Tensor, turns: Tensor) -> Tensor:
    """Turns neighbouring channels of `[..., N, heads, D]`."""
    swapped = heads.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
    return torch.addcmul(heads * turns[0], swapped, turns[1]).to(heads.dtype)


@dataclass
class LayerAttention:
    """Of one layer, which calls it once with `[B, N, heads, D]`.

    A clean chunk reads only itself, so what it leaves in `kept` holds at any later place in the
    window. A noisy chunk reads the `past` too. Its state is read by state queries alone.
    """

    turns: Tensor
    past: tuple[Tensor, Tensor] | None  # rotated keys, and values
    noisy_chunks: int
    text: Tensor | None  # bool [B, L], if text shares the sequence
    kept: list[Tensor] = field(default_factory=list)  # keys and values

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        lead = 0 if self.text is None else self.text.shape[1]
        if self.past is None:
            self.kept = [key[:, lead:], value[:, lead:]]
        query, key = rotate(query, self.turns), rotate(key, self.turns)
        if self.past is None:
            return self._mix(query, key, value)

        def by_chunk(tokens: Tensor) -> Tensor:
            return tokens[:, lead:].unflatten(1, (self.noisy_chunks, -1))

        def state_last(own: Tensor, past: Tensor) -> Tensor:
            pictures, states = by_chunk(own)[:, :, :-1].flatten(1, 2), by_chunk(own)[:, :, -1]
            return torch.cat([own[:, :lead], past, pictures, states], dim=1)

        key, value = map(state_last, (key, value), self.past)
        readable = slice(-self.noisy_chunks)
        mixed = self._mix(query, key[:, readable], value[:, readable])
        states = self._mix(by_chunk(query)[:, :, -1], key, value)
        chunks = torch.cat([by_chunk(mixed)[:, :, :-1], states[:, :, None]], dim=2).flatten(1, 2)
        return torch.cat([mixed[:, :lead], chunks], dim=1) if lead else chunks

    def _mix(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mask = None
        if self.text is not None:
            rest = key.shape[1] - self.text.shape[1]
            mask = functional.pad(self.text, (0, rest), value=True)[:, None, None]
        query, key, value = (each.transpose(1, 2) for each in (query, key, value))
        return functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)


class Attention:
    """One pass through the layers. Each gets an object of its own, so all compile alike."""

    def __init__(
        self, angles: Tensor, past: Sequence[tuple[Tensor, Tensor]] = (), noisy_chunks: int = 0
    ) -> None:
        self._turns, self._past, self._noisy_chunks = turns_of(angles), past, noisy_chunks
        self._text: Tensor | None = None
        self._layers: list[LayerAttention] = []

    def put_text_first(self, angles: Tensor, present: Tensor) -> None:
        """For a backbone whose text `[B, L]` shares the sequence. Padding stays unread."""
        self._turns, self._text = torch.cat([turns_of(angles), self._turns], dim=1), present

    def next_layer(self) -> LayerAttention:
        past = self._past[len(self._layers)] if self._past else None
        self._layers.append(LayerAttention(self._turns, past, self._noisy_chunks, self._text))
        return self._layers[-1]

    def kept(self) -> Tensor:
        """Of a clean chunk, `[B, layers, 2, N, heads, D]`."""
        every = [each for layer in self._layers for each in layer.kept]
        return torch.stack(every, dim=1).unflatten(1, (-1, 2))
