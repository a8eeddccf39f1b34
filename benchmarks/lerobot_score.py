"""Does a policy that the real lerobot trains on our export score here as in `lerobot-eval`?

    python benchmarks/lerobot_score.py data/pusht out/lerobot --python LEROBOT_VENV

That Python needs `lerobot[training,pusht]`. Both evaluations run the same seeds of PushT.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

import numpy as np

import rollyard

_SOLVED = 0.95  # the coverage at which gym-pusht's reward is 1
_SMALL_ACT = {
    **{"type": "act", "chunk_size": 16, "n_action_steps": 8, "dim_model": 128, "n_heads": 4},
    **{"dim_feedforward": 256, "n_encoder_layers": 2, "use_vae": "false", "push_to_hub": "false"},
    **{"pretrained_backbone_weights": "null", "optimizer_lr": 3e-4, "optimizer_lr_backbone": 1e-4},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("episodes", type=Path, help="the PushT recording, imported")
    parser.add_argument("out", type=Path)
    parser.add_argument("--python", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=20_000)
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    out = given.out.absolute()

    def lerobot(command: str, **flags: object) -> None:
        words = [f"--{key}={value}" for key, value in flags.items()]
        program = [given.python / "bin/python", "-m", f"lerobot.scripts.lerobot_{command}"]
        variables = os.environ | {
            "HF_HUB_OFFLINE": "1",
            "PYTHONPATH": "",
            "SDL_VIDEODRIVER": "dummy",
        }
        subprocess.run([*program, *words], env=variables, check=True)

    rollyard.export(
        rollyard.ExportConfig(stores=given.episodes, out=out / "data", format="lerobot")
    )
    policy = out / "trained/checkpoints/last/pretrained_model"
    if not policy.exists():
        lerobot(
            "train",
            **{f"policy.{key}": value for key, value in _SMALL_ACT.items()},
            **{"policy.device": given.device, "dataset.video_backend": "pyav"},
            **{"dataset.repo_id": "local/pusht", "dataset.root": out / "data"},
            output_dir=out / "trained",
            steps=given.steps,
            num_workers=0,
        )
    lerobot(
        "eval",
        **{"policy.path": policy, "policy.device": given.device, "env.type": "pusht"},
        **{"eval.n_episodes": given.trials, "eval.batch_size": given.trials},
        **{"eval.use_async_envs": "false"},
        rename_map=json.dumps({"observation.image": "observation.images.img"}),
        output_dir=out / "theirs",
        seed=0,
    )
    (theirs,) = json.loads((out / "theirs/eval_info.json").read_text())["per_task"]

    os.environ["ROLLYARD_LEROBOT_PYTHON"] = str(given.python)
    settings = {"trials": given.trials, "device": given.device, "out": out / "ours"}
    rollyard.evaluate(rollyard.EvaluateConfig(env="pusht", policy=f"lerobot:{policy}", **settings))
    ours = [*rollyard.EpisodeStore(out / "ours").infos()]
    best = np.minimum([each.figures["best_coverage"] / _SOLVED for each in ours], 1)
    their_best = theirs["metrics"]["max_rewards"]
    figures = {
        "successes": [sum(theirs["metrics"]["successes"]), sum(each.success for each in ours)],
        "mean_best_reward": [np.mean(their_best), best.mean()],
        "gaps": np.sort(np.abs(best - their_best)).round(4).tolist(),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
