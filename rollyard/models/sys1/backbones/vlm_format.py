"""A pretrained VLM's own tokens and pixels. Nothing here loads its weights."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
import transformers
from PIL.Image import Resampling
from torch import Tensor
from torchvision.transforms.v2.functional import resize

from rollyard.models.pretrained import source_of
from rollyard.platform.core.errors import RollyardError

_IMAGE_MARKS = {
    "idefics3": "<image>",
    "smolvlm": "<image>",
    "qwen3_5": "<|vision_start|><|image_pad|><|vision_end|>",
}
_LEADS = {
    "task": "Task",
    "constraint": "Constraint",
    "note": "Earlier",
    "failure": "Earlier failure",
    "analysis": "Hypothesis, which the images and sensors overrule",
}
_GAP = "\0"


class VlmFormat:
    def __init__(self, name: str, size: int) -> None:
        try:
            self.config = transformers.AutoConfig.from_pretrained(source := source_of(name))
            if self.config.model_type not in _IMAGE_MARKS:
                raise ValueError(f"it is a {self.config.model_type} model")
            self._processor = processor = transformers.AutoProcessor.from_pretrained(source)
            # Beside an older torchvision, SmolVLM would get PIL's, which takes no tensor of a GPU.
            images = transformers.AutoImageProcessor.from_pretrained(source, backend="torchvision")
        except (ImportError, OSError, ValueError) as error:
            cause = str(error).strip().splitlines()[0]
            raise RollyardError(
                f"Cannot load the backbone '{name}': {cause}. Give compact, "
                "or the Hugging Face name or folder of a SmolVLM or Qwen3.5 model."
            ) from None

        self.is_qwen, self._size = self.config.model_type == "qwen3_5", size
        self.longest: int = self.config.text_config.max_position_embeddings
        vision, processor.image_processor = self.config.vision_config, images
        merged = vision.spatial_merge_size if self.is_qwen else self.config.scale_factor
        self.side: int = size // vision.patch_size // merged  # tokens along an image
        # `pixels` gives them their size. SmolVLM's own filter would warn on a GPU.
        images.do_resize, images.resample = False, Resampling.BILINEAR
        if not self.is_qwen:
            images.do_image_splitting, processor.image_seq_len = False, self.side**2
            images.size, images.max_image_size = {"longest_edge": size}, {"longest_edge": size}

        blank, mark = np.zeros((size, size, 3), np.uint8), _IMAGE_MARKS[self.config.model_type]
        self._image = list(
            processor(text=mark, images=blank, add_special_tokens=False).input_ids[0]
        )
        turn = [{"role": "user", "content": [{"type": "text", "text": _GAP}]}]
        options = {"add_generation_prompt": True, "enable_thinking": False, "tokenize": False}
        chat = processor.tokenizer.apply_chat_template(
            turn, chat_template=processor.chat_template, **options
        )
        self.opening, self.closing = (
            processor.tokenizer.encode(part, add_special_tokens=False) for part in chat.split(_GAP)
        )
        self._reply_gap = "" if chat[-1].isspace() else " "
        # Qwen3.5's config names only the end of a document, which a chat never reaches.
        ends = {processor.tokenizer.eos_token_id, *self.closing[:1]}
        self.reply_ends = sorted(ends & processor.tokenizer.added_tokens_decoder.keys())
        self.words = lru_cache(maxsize=1 << 14)(self._words)

    def line(self, role: str, text: str) -> list[int]:
        return self.words(f"{_LEADS[role]}: {text}\n")

    def reply(self, text: str) -> list[int]:
        """As the model would begin its turn: after SmolVLM's colon with a space, and on Qwen's new
        line without one."""
        return self.words(self._reply_gap + text)

    def image(self, name: str) -> list[int]:
        return [*self.words(f"{name.capitalize()}:"), *map(int, self._image), *self.words("\n")]

    def pixels(
        self, images: Sequence[np.ndarray], device: torch.device | str = "cpu"
    ) -> Mapping[str, Tensor]:
        """Enlarging and scaling them takes a CPU longer than a GPU takes to read them."""
        own = (torch.tensor(each, device=device).permute(2, 0, 1) for each in images)
        sized = [[resize(each, [self._size, self._size]) for each in own]]
        made = self._processor.image_processor(
            sized, input_data_format="channels_first", device=device, return_tensors="pt"
        )
        wanted = ("pixel_values", "image_grid_thw")
        return {key: made[key].to(device) for key in wanted if key in made}

    def text(self, ids: Any) -> str:
        return self._processor.tokenizer.decode(ids, skip_special_tokens=True)

    def _words(self, text: str) -> list[int]:
        """A user's `<image>` stays text."""
        tokenizer = self._processor.tokenizer
        return tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)


format_of = cache(VlmFormat)
