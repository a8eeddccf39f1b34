"""Named sets of defaults. Anything that the user sets wins over them."""

from typing import Any, Literal, get_args

type Size = Literal["debug", "cpu", "gpu"]
type StudyVariant = Literal["T", "T+G", "T+B+G", "O", "G1"]

STUDY_VARIANTS: tuple[StudyVariant, ...] = get_args(StudyVariant.__value__)

# What Sys1 learns from: more disturbances than the default task, pushes, and a short final hold.
_SYS1_TASK: dict[str, Any] = {
    "hold_time": 0.4,
    "noise": 0.012,
    "noise_share": 0.5,
    "change_share": 0.1,
    "recall_share": 0.05,
    "troubles": {
        "empty_grasp": 0.12,
        "position_error": 0.05,
        "object_moves": 0.05,
        "view_drops": 0.05,
    },
}

COLLECT: dict[str, dict[str, Any]] = {"plain": {}, "sys1": {"image_size": 128, "task": _SYS1_TASK}}

_TINY = {"width": 32, "heads": 2, "layers": 1}


def _sys1(**settings: Any) -> dict[str, Any]:
    return {"models": {"sys1": settings}}


def _world(**settings: Any) -> dict[str, Any]:
    return {"models": {"world": settings}}


def _long_rollouts(**settings: Any) -> dict[str, Any]:
    learning = {"chunks": 8, "own_share": 0.85, "robust_error": True, "state_weight": 6}
    trainer = {"batch": 32, "optimiser": "muon", "learning_rate": 4e-3, "weight_decay": 0.1}
    return trainer | {"loaders": 5, "compile": True} | _world(**settings, learning=learning)


def _video_model(backbone: str, weights: str) -> dict[str, Any]:
    # A pretrained model's one step from pure noise is a blur, so it learns from true context.
    world = _world(backbone=backbone, weights=weights, sampling_steps=20, learning={"own_share": 0})
    return _CLUSTER | {"batch": 16, "learning_rate": 2e-5, "zero_stage": 3} | world


def _study_variant(bridge: float, general: float, privileged: bool = False) -> dict[str, Any]:
    learning = {"bridge_weight": bridge, "general_weight": general}
    return _sys1(learning=learning, privileged=privileged)


def _pretrained(name: str, image_size: int, **trainer: Any) -> dict[str, Any]:
    sys1 = _sys1(backbone=name, backbone_image_size=image_size, learning={"general_share": 0.25})
    return {"batch": 16, "learning_rate": 3e-4, **trainer, **sys1}


_CLUSTER = {"device": "cuda", "precision": "bf16", "zero_stage": 2, "batch": 64, "steps": 3000}
_SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

TRAIN: dict[str, dict[str, Any]] = {
    "debug": {
        "steps": 2,
        "batch": 8,
        "learning_rate": 3e-3,
        "warmup_steps": 0,
        "models": {
            "sys1": _TINY | {"decoder_layers": 1, "channels": 4},
            "world": _TINY,
            "judge": {"width": 16, "channels": 8},
        },
    },
    "cpu": _sys1(width=128, heads=4, layers=1, channels=12),
    "gpu": {
        "device": "cuda",
        "precision": "bf16",
        "steps": 3000,
        "batch": 256,
        "learning_rate": 1e-3,
        "weight_decay": 0.05,
        "loaders": 8,
        "warmup_steps": 100,
        "memory_gb": 24,
        "models": {
            "world": {"width": 256, "heads": 4, "layers": 5, "patch": 8},
            "judge": {"width": 128, "channels": 32},
        },
    },
    "guided": _long_rollouts(guided=True),
    "uncalibrated": _long_rollouts(channels=64),
    "siglip": _sys1(detector="google/siglip-base-patch16-224"),
    "smolvlm": _pretrained(_SMOLVLM, 512, workers=1),
    "qwen3.5-4b": _pretrained("Qwen/Qwen3.5-4B", 256, **_CLUSTER),
    "qwen3.5-9b": _pretrained("Qwen/Qwen3.5-9B", 256, **_CLUSTER),
    "wan": _video_model("wan", "Wan-AI/Wan2.2-TI2V-5B-Diffusers"),
    "minimax-h3": _video_model("minimax-h3", "MiniMaxAI/MiniMax-H3"),
    "lora": {
        "learning_rate": 1e-4,
        "models": {"sys1": {"learning": {"stage": "lora"}}, "world": {"tuning": "lora"}},
    },
    "bidirectional": _world(learning={"stage": "bidirectional"}),
    "causal": _world(learning={"stage": "causal"}),
    "adapt": _world(learning={"stage": "causal", "failure_share": 0.1}),
    "distil": _world(learning={"stage": "distil"}, sampling_steps=2),
    "T": _study_variant(bridge=0, general=0),
    "T+G": _study_variant(bridge=0, general=0.1),
    "T+B+G": _study_variant(bridge=0.3, general=0.1),
    "O": _study_variant(bridge=0.3, general=0.1, privileged=True),
    "N": _sys1(backbone=_SMOLVLM, interface="native"),
    **{name: _sys1(geometry=name) for name in ("G0", "G1", "G2")},
}

DEMO: dict[Size, dict[str, Any]] = {
    "debug": {
        "episodes": 4,
        "failures": 2,
        "questions": 24,
        "trials": 2,
        "world_trials": 2,
        "sys1": {"steps": 80, "batch": 16},
    },
    "cpu": {
        "episodes": 16,
        "failures": 8,
        "questions": 48,
        "trials": 10,
        "world_trials": 4,
        "sys1": {"steps": 40},
    },
    "gpu": {
        "renderer": "egl",
        "episodes": 200,
        "failures": 48,
        "questions": 400,
        "trials": 64,
        "world_trials": 64,
        "sys1": {"steps": 200, "batch": 256, "loaders": 3},
        "world": {"steps": 100, "batch": 32, "loaders": 2},
    },
}

STUDY: dict[Size, dict[str, Any]] = {
    "debug": {
        "episodes": 6,
        "questions": 24,
        "image_size": 32,
        "trials": 20,
        "probes": 12,
        "training": {"steps": 2},
    },
    "cpu": {"image_size": 64, "training": {"steps": 2000}},
    "gpu": {
        "renderer": "egl",
        "episodes": 2400,
        "side_by_side": 9,
        "training": {"steps": 1000, "batch": 256, "loaders": 2},
    },
}
