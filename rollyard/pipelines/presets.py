"""Named sets of defaults. Anything that the user sets wins over them."""

from typing import Any, Literal

type Preset = Literal["debug", "cpu", "gpu"]

_TINY = {"width": 32, "heads": 2, "layers": 1}

TRAIN: dict[Preset, dict[str, Any]] = {
    "debug": {
        "steps": 2,
        "batch": 8,
        "learning_rate": 3e-3,
        "warmup_steps": 0,
        "models": {
            "sys1": _TINY | {"decoder_layers": 1, "channels": 8},
            "world": _TINY,
            "judge": {"width": 16, "channels": 8},
        },
    },
    "cpu": {},
    "gpu": {
        "device": "cuda",
        "precision": "bf16",
        "steps": 3000,
        "batch": 128,
        "learning_rate": 7e-4,
        "warmup_steps": 100,
        "memory_gb": 24,
        "models": {
            "sys1": {"width": 256, "heads": 8, "layers": 3, "channels": 48},
            "world": {"width": 256, "heads": 4, "layers": 6, "patch": 8},
            "judge": {"width": 128, "channels": 32},
        },
    },
}

DEMO: dict[Preset, dict[str, Any]] = {
    "debug": {
        "episodes": 8,
        "failures": 4,
        "questions": 24,
        "trials": 2,
        "world_trials": 2,
        "sys1": {"steps": 80, "batch": 16},
        "world": {"steps": 30},
    },
    "cpu": {"sys1": {"steps": 200}, "world": {"steps": 120, "batch": 8}},
    "gpu": {
        "renderer": "egl",
        "episodes": 2000,
        "failures": 300,
        "questions": 2000,
        "trials": 100,
        "world_trials": 50,
        "sys1": {"steps": 3000},
        "world": {"steps": 1000, "batch": 32},
    },
}
