"""`rollyard verify`"""

from pydantic import BaseModel

from rollyard.pipelines.configs.data import VerifyConfig
from rollyard.platform.errors import DamageError
from rollyard.platform.scores.rig_report import ATTEMPTS
from rollyard.platform.store.location import Location
from rollyard.platform.store.manifest import FILE
from rollyard.platform.store.store import Store


class VerifyResult(BaseModel):
    ok: bool
    problems: list[str]


def verify(config: VerifyConfig) -> VerifyResult:
    problems = _problems(config.path)
    if (config.path / ATTEMPTS / FILE).is_file():
        problems += _problems(config.path / ATTEMPTS)
    return VerifyResult(ok=not problems, problems=problems)


def _problems(root: Location) -> list[str]:
    try:
        return Store(root).problems()
    except DamageError as error:
        return [str(error)]
