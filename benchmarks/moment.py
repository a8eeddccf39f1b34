"""One request as the rollout loop makes it, with a full history and random pixels."""

import numpy as np

import rollyard

INSTRUCTION = "Pick up the red mug, keeping away from the blue bottle."


def usual_request(size: int, seed: int = 0) -> rollyard.Sys1Request:
    views = np.random.default_rng(seed).integers(256, size=(2, size, size, 3), dtype=np.uint8)
    return request_with([*views], INSTRUCTION)


def request_with(views: list[np.ndarray], instruction: str) -> rollyard.Sys1Request:
    arm = (0.5, 0.0, 0.2, 0.0, 0.1)
    return rollyard.Sys1Request(
        [
            rollyard.TextBlock(instruction),
            *(rollyard.TransitionBlock(arm, arm, arm, arm, timestamp=0.4 * i) for i in range(4)),
            rollyard.ImageBlock(views[0], "wrist", timestamp=1.6),
            rollyard.ImageBlock(views[1], "front", timestamp=1.6),
            rollyard.StateBlock((0.5, 0, 0.2, 0, 1, 0, 0), 0.1, 0.1, timestamp=1.6),
        ]
    )
