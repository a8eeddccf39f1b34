"""Benchmarks by name. Each has a file with a `preset` function, which takes what follows the
colon and the image size.
"""

from rollyard.platform.worlds.gym.presets import metaworld, pusht

PRESETS = {"metaworld": metaworld.preset, "pusht": pusht.preset}
