"""A trained judge, from its own checkpoint or from that of the world model that carries it."""

import torch

from rollyard.models.card import read_card
from rollyard.models.checkpoint import load_weights
from rollyard.models.judge.network import JudgeNetwork
from rollyard.platform.storage.location import Location


def load_judge(root: Location, device: str) -> JudgeNetwork:
    network = JudgeNetwork(read_card(root, "judge", "world"))
    return load_weights(network, root).to(device, torch.float32).eval()
