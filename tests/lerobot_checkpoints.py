"""Run by the real lerobot: saves untrained ACT policies, and what each does in a plain loop."""

import numpy as np
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.act.configuration_act import ACTConfig
from lerobot.policies.act.modeling_act import ACTPolicy
from lerobot.policies.factory import make_pre_post_processors
from wired import Grasp


def saved(name, pictures, state, action, **settings):
    """`state` and `action` are each number's mean and deviation."""
    features = {x: PolicyFeature(FeatureType.VISUAL, shape) for x, shape in pictures.items()}
    features["observation.state"] = PolicyFeature(FeatureType.STATE, (len(state[0]),))
    config = ACTConfig(
        input_features=features,
        output_features={"action": PolicyFeature(FeatureType.ACTION, (len(action[0]),))},
        **{"dim_model": 32, "dim_feedforward": 32, "n_encoder_layers": 1, "chunk_size": 8},
        **{"pretrained_backbone_weights": None, "use_vae": False, "device": "cpu"},
        **settings,
    )
    ends = {x: ([[[0.4]]] * 3, [[[0.2]]] * 3) for x in pictures}
    ends |= {"observation.state": state, "action": action}
    statistics = {
        k: {"mean": torch.tensor(x), "std": torch.tensor(y)} for k, (x, y) in ends.items()
    }
    parts = ACTPolicy(config).eval(), *make_pre_post_processors(config, dataset_stats=statistics)
    for each in parts:
        each.save_pretrained(name)
    return parts


def plain_loop(policy, before, after, every):
    """Grasp's picture counts its drawings, so this draws when Rollyard does."""
    env, actions = Grasp(), []
    now = env.reset(seed=0)[0]
    for step in range(12):
        eye = env.with_images(now)["eye"] if step % every == 0 else np.zeros((48, 64, 3), np.uint8)
        given = {"pixels": eye, "agent_pos": np.append(now["hand"], now["opening"])}
        actions.append(
            after(policy.select_action(before(preprocess_observation(given))))[0].numpy()
        )
        now = env.step(actions[-1])[0]
    return actions


if __name__ == "__main__":
    torch.manual_seed(0)
    grasp = {"observation.image": (3, 48, 64)}, ([0.3] * 4, [0.1] * 4), ([0.2] * 4, [0.5] * 4)
    np.save("chunks", plain_loop(*saved("chunks", *grasp, n_action_steps=4), 2))
    memory = {"n_action_steps": 1, "temporal_ensemble_coeff": 0.01}
    np.save("steps", plain_loop(*saved("steps", *grasp, **memory), 1))

    views = {f"observation.images.{x}": (3, 64, 64) for x in ("wrist", "front")}
    pose = [0.0] * 7 + [0.55, 0.0, 0.2, 0.0, 2.0, 0.0, 0.0, 0.5], [1e-4] * 15
    saved("arm", views, ([0.0] * 15, [1.0] * 15), pose, n_action_steps=8)
