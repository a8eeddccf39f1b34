"""The error in a pretrained ResNet's features."""

import pytest
import torch
from networks import prepared
from scipy.ndimage import gaussian_filter
from transformers import ResNetConfig, ResNetForImageClassification, ViTConfig
from transformers import ViTForImageClassification as ViT

from rollyard.models.world.config import WorldLearning
from rollyard.models.world.perceptual import perceptual_error
from rollyard.platform.core.errors import RollyardError


def test_it_prefers_a_sharp_thing_a_little_off_to_the_blur_that_pixels_prefer():
    true = torch.zeros(1, 3, 96, 96)
    true[:, 0, 30:60, 30:36] = true[:, 0, 30:36, 30:60] = 0.9
    shifted = true.roll((2, 2), dims=(2, 3))
    blurred = torch.from_numpy(gaussian_filter(true.numpy(), 3, axes=(2, 3)))
    drawn = torch.stack([true, shifted, blurred])

    pixels = (drawn - true).square().flatten(1).mean(dim=1)
    name = WorldLearning().perceptual_network
    features = perceptual_error(name, drawn, true.expand_as(drawn), torch.float32)
    assert pixels[2] < pixels[1]
    assert 0 == features[0] < features[1] < features[2]


def test_it_teaches_the_video_and_stays_out_of_the_checkpoint(shards, tmp_path):
    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], layer_type="basic")
    ResNetForImageClassification(config).save_pretrained(tmp_path)
    learning = {"perceptual_weight": 3, "perceptual_network": str(tmp_path)}
    _, learner, batch = prepared("world", shards, channels=8, learning=learning)
    term = learner(batch := batch(2))["perceptual"]
    term.total.backward()

    assert (term.weight, term.count) == (3, learner.counts(batch)["perceptual"])
    assert learner.world.network.backbone.painter.outputs.weight.grad.any()
    plain = prepared("world", shards, channels=8)[1]
    assert learner.state_dict().keys() == plain.state_dict().keys()


def test_another_network_or_an_empty_folder_is_refused(tmp_path):
    config = ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    ViT(config).save_pretrained(tmp_path / "vit")
    (tmp_path / "empty").mkdir()
    pictures = torch.zeros(1, 1, 3, 32, 32)
    for folder, cause in (("vit", "is a vit"), ("empty", "cannot be loaded")):
        with pytest.raises(RollyardError, match=f"(?s){cause}.*perceptual_network"):
            perceptual_error(str(tmp_path / folder), pictures, pictures, torch.float32)
