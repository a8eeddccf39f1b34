"""Rollyard: robot-learning data and rollouts on Ray.

The names in `__all__` are the public interface. Every submodule is private, and may change.
"""

from importlib import import_module
from typing import Any

from rollyard.platform.version import __version__ as __version__

# Loaded on first use, so that `rollyard --help` imports neither Ray nor torch.
_HOMES = {
    "pipelines.data.collect": ["collect", "CollectConfig"],
    "pipelines.data.tasks": ["tasks", "TasksConfig"],
    "pipelines.data.importing": ["import_", "ImportConfig"],
    "pipelines.data.exporting": ["export", "ExportConfig"],
    "pipelines.data.listing": ["list_", "ListConfig"],
    "pipelines.data.selecting": ["select", "SelectConfig"],
    "pipelines.data.perturb": ["perturb", "PerturbConfig"],
    "pipelines.data.build": ["build", "BuildConfig"],
    "pipelines.data.inspect": ["inspect", "InspectConfig", "verify", "VerifyConfig"],
    "pipelines.training.train": ["train", "TrainConfig"],
    "pipelines.training.probe": ["probe", "ProbeConfig"],
    "pipelines.training.study": ["study", "StudyConfig"],
    "pipelines.evaluation.evaluate": ["evaluate", "EvaluateConfig"],
    "pipelines.evaluation.calibrate": ["calibrate", "CalibrateConfig"],
    "pipelines.evaluation.judge": ["judge", "JudgeConfig"],
    "pipelines.evaluation.serve": ["serve", "ServeConfig"],
    "pipelines.evaluation.agree": ["agree", "AgreeConfig"],
    "pipelines.report.page": ["report", "ReportConfig"],
    "pipelines.viewer.view": ["view", "ViewConfig"],
    "pipelines.check": ["check", "CheckConfig"],
    "pipelines.demo": ["demo", "DemoConfig"],
    "pipelines.cluster.doctor": ["doctor", "DoctorConfig"],
    "pipelines.cluster.recipe": ["run", "RunConfig"],
    "pipelines.cluster.stage": ["stage", "StageConfig"],
    "pipelines.cluster.jobs": ["submit", "SubmitConfig", "stop", "StopConfig"],
    "pipelines.status": ["status", "StatusConfig"],
    "pipelines.robot.check": ["robot_check", "RobotCheckConfig"],
    "pipelines.robot.freeze": ["robot_freeze", "RobotFreezeConfig"],
    "pipelines.robot.judge": ["robot_judge", "RobotJudgeConfig"],
    "pipelines.robot.status": [
        "robot_status",
        "RobotStatusConfig",
        "robot_clear",
        "RobotClearConfig",
    ],
    "models.dataset": ["ShardDataset"],
    "models.sys1.model": ["Sys1"],
    "models.sys1.reply": ["Sys1Reply"],
    "models.sys1.request": [
        "Sys1Request",
        "TextBlock",
        "ImageBlock",
        "StateBlock",
        "ChannelBlock",
        "TransitionBlock",
        "Question",
        "Region",
        "ObjectRecord",
        "OutputSchema",
    ],
    "platform.core.errors": ["RollyardError"],
    "platform.core.observation": ["ArmState", "Observation"],
    "platform.core.policy": ["Decision", "Plan", "Policy", "Request", "Status"],
    "platform.core.embodiment": ["Channel", "Embodiment", "View"],
    "platform.core.case": ["Case", "SceneCase"],
    "platform.core.stage": ["Stage"],
    "platform.core.task": ["Draw", "Task", "Truth"],
    "platform.core.world": ["Verdict", "World"],
    "platform.skills.motion": ["Phase"],
    "platform.core.episode": ["ArmTrack", "Episode", "TruthTrack"],
    "platform.formats.importing.episode_writer": ["EpisodeWriter"],
    "platform.storage.episodes": ["EpisodeStore"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "list":  # not in `__all__`, where a star import would hide Python's own
        name = "list_"
    if name not in _MODULES:
        raise AttributeError(f"module 'rollyard' has no attribute '{name}'")
    return getattr(import_module(f"rollyard.{_MODULES[name]}"), name)
