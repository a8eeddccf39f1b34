"""Pretrained VLMs as their own tokenizers and chat templates expect to be used."""

import shutil

import pytest
import torch
import transformers
from networks import checkpoint, moment, prepared

from rollyard.models.checkpoint import load_weights
from rollyard.models.sys1.backbones.vlm_format import format_of
from rollyard.models.sys1.backbones.vlm_reader import VlmReader
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.sys1.native import write_reply
from rollyard.models.sys1.prompt import prompt_of

SMOLVLM2 = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"


def test_qwens_reply_ends_with_its_turn(shards, qwen):
    card = prepared("sys1", shards, **qwen)[0]
    reader = VlmReader(card.models.sys1, card.data.views)
    tokenizer = transformers.AutoTokenizer.from_pretrained(qwen["backbone"])
    script = iter(tokenizer.encode("{}<|im_end|>\n<|im_start|>user\n{A}" + " B" * 20))

    def speak(_, __, logits):
        logits[:, -1, next(script)] = 1e4

    reader.model.lm_head.register_forward_hook(speak)
    assert write_reply(reader, prompt_of(moment(shards), card), "Reply.", max_new_tokens=20) == "{}"


@pytest.mark.parametrize("name", ["qwen", "smolvlm", "smolvlm2"])
def test_a_candidate_is_scored_in_the_tokens_that_the_chat_template_gives_it(name, request):
    source = SMOLVLM2 if name == "smolvlm2" else request.getfixturevalue(name)["backbone"]
    form, processor = format_of(source, 64), transformers.AutoProcessor.from_pretrained(source)
    turns = [
        {"role": role, "content": [{"type": "text", "text": text}]}
        for role, text in (("user", "Which is it?"), ("assistant", "red cube"))
    ]
    chat = processor.apply_chat_template(turns, tokenize=False)
    theirs = processor.tokenizer.encode(chat, add_special_tokens=False)

    ours = form.closing + form.reply("red cube")
    start = theirs.index(form.closing[0])
    assert theirs[start : start + len(ours)] == ours
    assert theirs[start + len(ours)] in form.reply_ends


def test_lora_weights_load_exactly_beside_a_backbone_stored_in_bf16(shards, qwen, tmp_path):
    folder = shutil.copytree(qwen["backbone"], tmp_path / "bf16")
    model = transformers.Qwen3_5ForConditionalGeneration.from_pretrained(qwen["backbone"])
    model.to(torch.bfloat16).save_pretrained(folder)
    settings = qwen | {"backbone": str(folder), "learning": {"stage": "lora"}}
    card, trained, _ = prepared("sys1", shards, **settings)

    loaded = load_weights(Sys1Learner(card), checkpoint(card, trained, tmp_path / "out")).float()
    assert any(".lora_" in name for name in trained.state_dict())
    torch.testing.assert_close(loaded.state_dict(), trained.state_dict(), atol=0, rtol=0)
