"""Benchmarks by name. Each has a file with a `preset` function, which takes what follows the
colon and an image size. With None for that, it has the size of the published protocol.
"""

from rollyard.platform.worlds.gym.presets import aloha, libero, metaworld, pusht, robosuite

PRESETS = {
    "aloha": aloha.preset,
    "libero": libero.preset,
    "metaworld": metaworld.preset,
    "pusht": pusht.preset,
    "robosuite": robosuite.preset,
}
