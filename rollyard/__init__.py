"""Rollyard: robot-learning data and rollouts on Ray.

The names in `__all__` are the public interface. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import Any

from rollyard.platform.version import __version__ as __version__

# Loaded on first use, so that `rollyard --help` imports neither Ray nor torch.
_HOMES = {
    "pipelines.collect": ["collect"],
    "pipelines.importing": ["import_"],
    "pipelines.exporting": ["export"],
    "pipelines.perturb": ["perturb"],
    "pipelines.build": ["build"],
    "pipelines.inspect": ["inspect"],
    "pipelines.verify": ["verify"],
    "pipelines.train": ["train"],
    "pipelines.evaluate": ["evaluate"],
    "pipelines.calibrate": ["calibrate"],
    "pipelines.probe": ["probe"],
    "pipelines.study": ["study"],
    "pipelines.serve": ["serve"],
    "pipelines.agree": ["agree"],
    "pipelines.report.page": ["report"],
    "pipelines.doctor": ["doctor"],
    "pipelines.demo": ["demo"],
    "pipelines.recipe": ["run"],
    "pipelines.stage": ["stage"],
    "pipelines.jobs": ["submit", "status", "stop"],
    "pipelines.robot.check": ["robot_check"],
    "pipelines.robot.freeze": ["robot_freeze"],
    "pipelines.robot.judge": ["robot_judge"],
    "pipelines.robot.status": ["robot_status", "robot_clear"],
    "pipelines.configs.robot": [
        "RobotCheckConfig",
        "RobotFreezeConfig",
        "RobotJudgeConfig",
        "RobotStatusConfig",
        "RobotClearConfig",
    ],
    "pipelines.configs.cluster": [
        "DoctorConfig",
        "RunConfig",
        "StageConfig",
        "SubmitConfig",
        "StatusConfig",
        "StopConfig",
    ],
    "pipelines.configs.exchange": ["ImportConfig", "ExportConfig"],
    "pipelines.configs.data": [
        "CollectConfig",
        "PerturbConfig",
        "BuildConfig",
        "InspectConfig",
        "VerifyConfig",
    ],
    "pipelines.configs.training": ["TrainConfig", "ProbeConfig"],
    "pipelines.configs.evaluation": [
        "EvaluateConfig",
        "CalibrateConfig",
        "ServeConfig",
        "AgreeConfig",
        "ReportConfig",
    ],
    "pipelines.configs.chains": ["DemoConfig", "StudyConfig"],
    "models.dataset": ["ShardDataset"],
    "models.sys1.model": ["Sys1"],
    "models.sys1.reply": ["Sys1Reply"],
    "models.sys1.request": [
        "Sys1Request",
        "TextBlock",
        "ImageBlock",
        "StateBlock",
        "TransitionBlock",
        "Question",
        "Region",
        "ObjectRecord",
        "OutputSchema",
    ],
    "platform.errors": ["RollyardError"],
    "platform.contracts.observation": ["ArmState", "Observation"],
    "platform.contracts.policy": ["Decision", "Phase", "Plan", "Policy", "Request", "Status"],
    "platform.contracts.world": ["World"],
    "platform.contracts.episode": ["Episode"],
    "platform.store.episodes": ["EpisodeStore"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rollyard' has no attribute '{name}'")
    return getattr(import_module(f"rollyard.{_MODULES[name]}"), name)
