"""The most that a world model could reach in a pretrained image codec's latents, and at what cost.

python benchmarks/latents.py STORE
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from diffusers import AutoencoderKL
from torch.utils.flop_counter import FlopCounterMode
from torchmetrics.functional.image import peak_signal_noise_ratio

import rollyard
from rollyard.models.vision import stacked_views


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--codec", default="stabilityai/sd-vae-ft-mse")
    parser.add_argument("--episodes", type=int, default=24)
    options = parser.parse_args()

    codec, store = (
        AutoencoderKL.from_pretrained(options.codec),
        rollyard.EpisodeStore(options.store),
    )
    random, ratios = np.random.default_rng(0), []
    for index in range(options.episodes):
        episode = store[index]
        views = stacked_views([episode.observation(int(random.integers(len(episode))))])[0]
        true = torch.from_numpy(views).movedim(-1, 1) / 127.5 - 1
        latents = codec.encode(true).latent_dist.mode()
        with FlopCounterMode(display=False) as counter:
            made = codec.decode(latents).sample.clamp(-1, 1)
        ratios.append(peak_signal_noise_ratio(made, true, data_range=2).item())

    figures = {"psnr": np.mean(ratios), "gflop_to_decode_a_frame": counter.get_total_flops() / 1e9}
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
