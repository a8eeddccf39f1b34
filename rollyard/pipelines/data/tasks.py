"""`rollyard tasks`"""

from pydantic import BaseModel

from rollyard.platform.core.config import Config
from rollyard.platform.core.plugins import task_names
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.settings import SceneConfig


class TasksConfig(Config):
    """List the built-in tasks."""


class ListedTask(BaseModel):
    name: str
    embodiment: str
    rule: str


class TasksResult(BaseModel):
    tasks: list[ListedTask]


def tasks(config: TasksConfig) -> TasksResult:
    conditions = tuple(SceneConfig.model_validate({"task": name}) for name in task_names())
    cases = CaseList(conditions, "tasks").cases(Catalogue(), range(len(conditions)))
    return TasksResult(
        tasks=[
            ListedTask(name=x.task_kind, embodiment=x.embodiment.name, rule=x.rule) for x in cases
        ]
    )
