"""A pretrained VLM as Sys1's backbone: frozen, or with LoRA."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from cachetools import LRUCache
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from rollyard.models.card import Card
from rollyard.models.pretrained import add_lora
from rollyard.models.sys1.backbones.interface import AIMS, Reading, VlmInputs, cell_centres
from rollyard.models.sys1.backbones.native_options import option_likelihoods
from rollyard.models.sys1.backbones.vlm_reader import Prefix, Script, VlmReader, image_key
from rollyard.models.sys1.batch import PromptBatch
from rollyard.models.sys1.layers.adapter import with_names
from rollyard.models.sys1.prompt import CONTROLS, Prompt
from rollyard.models.training.learner import map_arrays, to_device

_LORA_RANK = 16

type _Asked = tuple[Script, tuple[tuple, ...]]  # with its questions, alone and with each candidate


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
        self._frozen, self._one_at_a_time = config.learning.stage == "frozen", False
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

        scripts = [*map(self.reader.script, inputs.prompts)]
        places: list[list[int]] = [[] for _ in scripts]  # of each prompt's own phrases
        for index, (first, *_) in enumerate(inputs.phrases):
            if isinstance(first, int):
                places[first].append(index)
        own = [tuple(inputs.phrases[index][1:] for index in each) for each in places]
        features = self._features([*zip(scripts, own, strict=True)])

        every = phrases.new_tensor([index for each in places for index in each], dtype=torch.long)
        phrases = phrases.index_add(0, every, self.asked(torch.cat([x.phrases for x in features])))
        priors = torch.zeros(len(phrases), device=phrases.device)
        priors = priors.index_add(0, every, torch.cat([each.priors for each in features]))
        hidden = [each.hidden for each in features]
        cells = [*map(self._views, inputs.prompts, scripts, hidden)]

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
        """Whole prompts, since each layer's pass changes the cache. That saves memory only if
        they are read one at a time, so from now on they are."""
        self._one_at_a_time = True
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

    def _features(self, asked: Sequence[_Asked]) -> list[_Features]:
        if not (self._frozen and self.training):
            return self._read_all(asked)

        keys = [(*x.ids, *map(image_key, x.images), *phrases) for x, phrases in asked]
        found = {key: to_device(self._known[key], self.aims) for key in keys if key in self._known}
        new = {key: each for key, each in zip(keys, asked, strict=True) if key not in found}
        for key, features in zip(new, self._read_all([*new.values()]), strict=True):
            found[key] = features
            if self._known.getsizeof(features) <= self._known.maxsize:
                self._known[key] = map_arrays(features, lambda each: each.to("cpu", copy=True))
        return [found[key] for key in keys]

    def _read_all(self, asked: Sequence[_Asked]) -> list[_Features]:
        # On a CPU a batch is no faster for deciding, and its rounding would follow its padding.
        if self._one_at_a_time or not (self.training or self.aims.is_cuda):
            return [self._read([each])[0] for each in asked]
        return self._read(asked) if asked else []

    def _read(self, asked: Sequence[_Asked]) -> list[_Features]:
        """A row holds one question with one candidate, so that no order is seen."""
        scripts = [script for script, _ in asked]
        pairs = [(row, x) for row, (_, own) in enumerate(asked) for x in own if len(x) == 2]
        if not pairs:
            alone = [self.reader.hidden(scripts[0])] if len(scripts) == 1 else None
            hidden = alone or self.reader.read(scripts, continued=False).hidden
            return [_Features(each, each[:0], each[:0, 0].float()) for each in hidden]

        prefix = self.reader.read(scripts)
        said, priors = self._replies(prefix, pairs)
        numbers: dict[tuple, int] = {pair: number for number, pair in enumerate(pairs)}
        for number, (row, phrase) in enumerate(pairs, len(pairs)):
            numbers.setdefault((row, phrase[:1]), number)
        order = [numbers[row, each] for row, (_, own) in enumerate(asked) for each in own]
        counts = [len(own) for _, own in asked]
        return [
            *map(_Features, prefix.hidden, said[order].split(counts), priors[order].split(counts))
        ]

    def _replies(self, prefix: Prefix, pairs: Sequence[tuple[int, tuple]]) -> tuple[Tensor, Tensor]:
        """The features and log-likelihoods of each pair's candidate, and then of its question."""
        form = self.reader.form
        leads = [form.words(question) + form.closing for _, (question, _) in pairs]
        answers = [form.reply(candidate) for _, (_, candidate) in pairs]
        rows = [lead + answer for lead, answer in zip(leads, answers, strict=True)]
        hidden = self.reader.continue_rows(prefix, rows, [prompt for prompt, _ in pairs])

        places = [(r, at) for r, row in enumerate(rows) for at in range(len(leads[r]), len(row))]
        row, column = torch.tensor(places, device=hidden.device).T
        # In one product, since the vocabulary's matrix is the largest that the model has.
        likely = self.reader.log_likelihoods(hidden[row, column - 1])
        words = [word for answer in answers for word in answer]
        in_row = functional.one_hot(row, len(rows)).T.float()
        priors = in_row @ likely[range(len(words)), words]
        means = (in_row / in_row.sum(dim=1, keepdim=True)).to(hidden.dtype) @ hidden[row, column]

        questions = hidden[range(len(rows)), [len(lead) - 1 for lead in leads]]
        return torch.cat([means, questions]), functional.pad(priors, (0, len(rows)))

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
