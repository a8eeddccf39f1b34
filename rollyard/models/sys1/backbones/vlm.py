"""A pretrained VLM as Sys1's backbone: frozen, or with LoRA."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from cachetools import LRUCache
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from rollyard.models.card import Card
from rollyard.models.pretrained import add_lora
from rollyard.models.sys1.backbones.interface import AIMS, Reading, VlmInputs, cell_centres
from rollyard.models.sys1.backbones.native_options import option_likelihoods
from rollyard.models.sys1.backbones.vlm_reader import Script, VlmReader, image_key
from rollyard.models.sys1.batch import PromptBatch
from rollyard.models.sys1.layers.adapter import with_names
from rollyard.models.sys1.prompt import CONTROLS, Prompt
from rollyard.models.training.learner import map_arrays

_LORA_RANK = 16


@dataclass(frozen=True)
class _Features:
    """All that the pretrained model makes of one prompt."""

    hidden: Tensor  # [N, H]
    phrases: Tensor  # [P, H], of its questions and candidates
    priors: Tensor  # [P]


class VlmBackbone(nn.Module):
    def __init__(self, card: Card) -> None:
        super().__init__()
        config = card.models.sys1
        self.reader, self.cell_width = VlmReader(config, card.data.views), config.width
        self._frozen = config.learning.stage == "frozen"
        if not self._frozen:
            add_lora(self.reader.language, _LORA_RANK, "all-linear")
        self._known: LRUCache[tuple, _Features] = LRUCache(
            config.learning.feature_cache_gb * 1e9 / 2, lambda f: f.hidden.nbytes + f.phrases.nbytes
        )

        size = self.reader.language.config.hidden_size
        self.tokens, self.cells, self.asked, self.plain = (
            nn.Sequential(nn.LayerNorm(size), nn.Linear(size, config.width)) for _ in range(4)
        )
        self.aims = nn.Parameter(0.5 * torch.randn(AIMS, config.width))

    def forward(self, batch: PromptBatch, numbers: Tensor) -> Reading:
        inputs, form = batch.inputs, self.reader.form
        assert isinstance(inputs, VlmInputs)
        words = [torch.tensor(form.words(f" {phrase[-1]}")) for phrase in inputs.phrases]
        plain = self.reader.embed(torch.cat(words)).split([*map(len, words)])
        phrases = self.plain(torch.stack([each.mean(dim=0) for each in plain]))
        priors = torch.zeros(len(phrases), device=phrases.device)

        hidden, cells = [], []
        for row, prompt in enumerate(inputs.prompts):
            own = {i: each[1:] for i, each in enumerate(inputs.phrases) if each[0] == row}
            script, places = (
                self.reader.script(prompt),
                phrases.new_tensor([*own], dtype=torch.long),
            )
            features = self._features(script, tuple(own.values()))
            phrases = phrases.index_add(0, places, self.asked(features.phrases))
            priors = priors.index_add(0, places, features.priors)
            hidden.append(features.hidden)
            cells.append(self._views(prompt, script, features.hidden))

        tokens = self.tokens(pad_sequence(hidden, batch_first=True))
        lengths = torch.tensor([len(each) for each in hidden], device=tokens.device)
        padding = torch.arange(tokens.shape[1], device=tokens.device) >= lengths[:, None]
        whole = (tokens * ~padding[..., None]).sum(dim=1) / lengths[:, None]
        return Reading(
            tokens=torch.cat([tokens, with_names(numbers, batch.objects, phrases)], dim=1),
            padding=torch.cat([padding, ~batch.has_numbers], dim=1),
            aims=self.aims + whole[:, None],
            cells=self.cells(torch.stack(cells)),
            centres=cell_centres(form.side, tokens.device),
            phrases=phrases,
            priors=priors,
        )

    def recomputable(self) -> list[tuple[nn.Module, str]]:
        """A whole prompt at a time, since each layer's pass changes the cache."""
        return [(self, "_read")]

    def native_choices(self, batch: PromptBatch) -> Tensor:
        """The pretrained model's own log-probabilities `[B, Q, C]`, without LoRA."""
        assert isinstance(batch.inputs, VlmInputs)
        choices = torch.full(batch.candidates.shape, -1e9, device=batch.candidates.device)
        with self._without_lora():
            for row, prompt in enumerate(batch.inputs.prompts):
                for column, each in enumerate(option_likelihoods(self.reader, prompt), CONTROLS):
                    choices[row, column, : len(each)] = each
        return choices.log_softmax(dim=-1)

    def _features(self, script: Script, phrases: Sequence[tuple]) -> _Features:
        if not (self._frozen and self.training):
            return self._read(script, phrases)

        key = (*script.ids, *map(image_key, script.images), *phrases)
        if key in self._known:
            return map_arrays(self._known[key], lambda each: each.to(self.aims.device))
        features = self._read(script, phrases)
        if self._known.getsizeof(features) <= self._known.maxsize:
            self._known[key] = map_arrays(features, Tensor.cpu)
        return features

    def _read(self, script: Script, phrases: Sequence[tuple]) -> _Features:
        """A row holds one question with one candidate, so that no order is seen."""
        if not phrases:
            hidden = self.reader.hidden(script)
            return _Features(hidden, hidden[:0], hidden[:0, 0].float())

        form, prefix = self.reader.form, self.reader.read(script)
        pairs = [each for each in phrases if len(each) == 2]
        leads = [form.words(question) + form.closing for question, _ in pairs]
        answers = [form.reply(candidate) for _, candidate in pairs]
        rows = self.reader.continue_rows(
            prefix, [a + b for a, b in zip(leads, answers, strict=True)]
        )

        spans = zip(rows, leads, answers, strict=True)
        replies = [row[len(lead) - 1 : len(lead) + len(answer)] for row, lead, answer in spans]
        # In one product, since the vocabulary's matrix is the largest that the model has.
        likely = self.reader.log_likelihoods(torch.cat([said[:-1] for said in replies]))
        words = [word for answer in answers for word in answer]
        by_word = likely[range(len(words)), words].split([*map(len, answers)])

        found: dict[tuple, tuple[Tensor, Tensor]] = {}
        for pair, said, prior in zip(pairs, replies, map(torch.sum, by_word), strict=True):
            found[pair] = said[1:].mean(dim=0), prior
            found.setdefault(pair[:1], (said[0], torch.zeros_like(prior)))
        return _Features(
            prefix.hidden, *map(torch.stack, zip(*map(found.get, phrases), strict=True))
        )

    def _views(self, prompt: Prompt, script: Script, hidden: Tensor) -> Tensor:
        """`[V, G, H]`, zero for a view that is missing."""
        form = self.reader.form
        slots = [i for i, token in enumerate(script.ids) if token == form.config.image_token_id]
        images = iter(hidden[slots].split(form.side**2)[script.references :])
        blank = hidden.new_zeros(form.side**2, hidden.shape[1])
        return torch.stack([blank if view is None else next(images) for view in prompt.views])

    @contextmanager
    def _without_lora(self) -> Iterator[None]:
        layers = [each for each in self.modules() if isinstance(each, LoraLayer)]
        for layer in layers:
            layer.set_scale("default", 0)
        try:
            yield
        finally:
            for layer in layers:
                layer.set_scale("default", 1)
