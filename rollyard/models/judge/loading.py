"""A trained judge, from its own checkpoint or from that of the world model that carries it."""

import safetensors

from rollyard.models.card import WEIGHTS, read_card
from rollyard.models.judge.network import JudgeNetwork
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.store import Store


def load_judge(root: Location, device: str) -> JudgeNetwork:
    card = read_card(root, "judge", "world")
    network, prefix = JudgeNetwork(card), "judge." * (card.kind == "world")
    with Store(root).on_disk(WEIGHTS) as path, safetensors.safe_open(path, "pt") as file:
        network.load_state_dict({x: file.get_tensor(prefix + x) for x in network.state_dict()})
    return network.to(device).eval()
