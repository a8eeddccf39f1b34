"""A LeRobot checkpoint with its own processors, called as `lerobot-eval` calls it."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors


class _Loaded:
    def __init__(self, path: str, device: str) -> None:
        config = PreTrainedConfig.from_pretrained(path)
        config.device = device
        if hasattr(config, "pretrained_backbone_weights"):
            config.pretrained_backbone_weights = None  # a download that its own weights replace
        self._policy = get_policy_class(config.type).from_pretrained(path, config=config).eval()
        self._before, self._after = make_pre_post_processors(
            config, path, preprocessor_overrides={"device_processor": {"device": device}}
        )
        self._precision = torch.autocast(device) if config.use_amp else nullcontext()

    def _batch(self, observations: list[dict[str, np.ndarray]], tasks: list[str]) -> Any:
        batch: dict[str, Any] = {"task": tasks}
        for key in observations[0]:
            rows = torch.from_numpy(np.stack([each[key] for each in observations])).float()
            batch[key] = rows.permute(0, 3, 1, 2).contiguous() / 255 if rows.ndim == 4 else rows
        return self._before(batch)


class Chunks(_Loaded):
    """For a policy whose chunk follows from one observation, so that rollouts share a pass."""

    def act_batch(self, observations: list[dict[str, np.ndarray]], instructions: list[str]) -> Any:
        with torch.inference_mode(), self._precision:
            chunk = self._policy.predict_action_chunk(self._batch(observations, instructions))
            steps = chunk[:, : self._policy.config.n_action_steps].unbind(1)
            return torch.stack([*map(self._after, steps)], 1).float().cpu().numpy()


class Steps(_Loaded):
    def reset(self, seed: int) -> None:
        torch.manual_seed(seed)
        for each in (self._policy, self._before, self._after):
            each.reset()

    def act(self, observation: dict[str, np.ndarray], instruction: str) -> Any:
        with torch.inference_mode(), self._precision:
            action = self._policy.select_action(self._batch([observation], [instruction]))
            return self._after(action).float().cpu().numpy()
