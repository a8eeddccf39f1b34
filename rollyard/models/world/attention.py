"""Self-attention for every backbone: four rotary axes, a memory, and a state that stays unread."""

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


def rotate(heads: Tensor, angles: Tensor) -> Tensor:
    """Turns neighbouring channels of `[..., N, heads, D]` by `[N, D / 2]`."""
    pairs = torch.view_as_complex(heads.float().contiguous().unflatten(-1, (-1, 2)))
    turned = pairs * torch.polar(torch.ones_like(angles), angles)[:, None]
    return torch.view_as_real(turned).flatten(-2).to(heads.dtype)


@dataclass
class Attention:
    """One pass through the layers, each of which calls it once with `[B, N, heads, D]`.

    A clean chunk reads only itself, so what it leaves in `kept` holds at any later place in the
    window. A noisy chunk reads the `past` too. Its state is read by state queries alone.
    """

    angles: Tensor
    past: list[tuple[Tensor, Tensor]] | None = None  # for each layer, rotated keys and values
    noisy_chunks: int = 0
    kept: list[Tensor] = field(default_factory=list)  # for each layer [B, 2, N, heads, D]
    _text: Tensor | None = None
    _layer: int = 0

    def put_text_first(self, angles: Tensor, present: Tensor) -> None:
        """For a backbone whose text `[B, L]` shares the sequence. Padding stays unread."""
        self.angles, self._text = torch.cat([angles, self.angles]), present

    def __call__(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        lead = 0 if self._text is None else self._text.shape[1]
        if self.past is None:
            self.kept.append(torch.stack([key[:, lead:], value[:, lead:]], dim=1))
        query, key = rotate(query, self.angles), rotate(key, self.angles)
        if self.past is None:
            return self._mix(query, key, value)

        def state_last(own: Tensor, past: Tensor) -> Tensor:
            chunks = own[:, lead:].unflatten(1, (self.noisy_chunks, -1))
            parts = [own[:, :lead], past, chunks[:, :, :-1].flatten(1, 2), chunks[:, :, -1]]
            return torch.cat(parts, dim=1)

        key, value = map(state_last, (key, value), self.past[self._layer])
        self._layer += 1
        size = (query.shape[1] - lead) // self.noisy_chunks
        states = torch.arange(lead + size - 1, query.shape[1], size, device=query.device)

        readable = slice(-self.noisy_chunks)
        mixed = self._mix(query, key[:, readable], value[:, readable])
        return mixed.index_copy(1, states, self._mix(query[:, states], key, value))

    def _mix(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mask = None
        if self._text is not None:
            rest = key.shape[1] - self._text.shape[1]
            mask = functional.pad(self._text, (0, rest), value=True)[:, None, None]
        query, key, value = (each.transpose(1, 2) for each in (query, key, value))
        return functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
