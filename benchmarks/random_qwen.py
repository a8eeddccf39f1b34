"""Qwen3.5 folders without its weights: the real classes, and a tokenizer made on the spot."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

_MARKS = ("<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>")
_TURNS = ("<|im_start|>", "<|im_end|>")
_CHAT = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content[0].text }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)

# For the text and the vision part, what differs from the classes' defaults, which are 9B's.
SIZES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "tiny": (
        {
            "hidden_size": 32,
            "intermediate_size": 64,
            "vocab_size": 1024,
            "num_hidden_layers": 3,
            "layer_types": ["linear_attention", "full_attention", "linear_attention"],
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 2,
            "linear_key_head_dim": 8,
            "linear_value_head_dim": 8,
            "initializer_range": 0.2,
        },
        {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2},
    ),
    "4b": (
        {"hidden_size": 2560, "intermediate_size": 9216, "tie_word_embeddings": True},
        {"depth": 24, "hidden_size": 1024, "intermediate_size": 4096},
    ),
    "9b": ({}, {}),
}


def save_without_weights(size: str, folder: Path, texts: Iterable[str]) -> Any:
    """Each word of `texts` becomes one token, and each digit too, as in Qwen's own tokenizer."""
    tokenizer = transformers.Qwen3_5Tokenizer().train_new_from_iterator(
        texts, 1000, new_special_tokens=[*_MARKS, *_TURNS], show_progress=False
    )
    images = transformers.Qwen2VLImageProcessor(patch_size=16)
    videos = transformers.Qwen3VLVideoProcessor()
    transformers.Qwen3VLProcessor(images, tokenizer, videos, _CHAT).save_pretrained(folder)

    text, vision = SIZES[size]
    start, end, image, video = tokenizer.convert_tokens_to_ids(list(_MARKS))
    config = transformers.Qwen3_5Config(
        text_config=text,
        vision_config=vision | {"out_hidden_size": text.get("hidden_size", 4096)},
        vision_start_token_id=start,
        vision_end_token_id=end,
        image_token_id=image,
        video_token_id=video,
        tie_word_embeddings=text.get("tie_word_embeddings", False),
    )
    config.save_pretrained(folder)
    return config


def random_model(name: str | Path, device: str = "cpu") -> Any:
    """Of any VLM's config, in bf16."""
    config = transformers.AutoConfig.from_pretrained(name)
    with torch.device(device):
        return transformers.AutoModelForImageTextToText.from_config(config, dtype="bfloat16")
