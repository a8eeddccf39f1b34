"""`rollyard verify`"""

from pydantic import BaseModel

from rollyard.pipelines.configs import VerifyConfig
from rollyard.platform.errors import DamageError
from rollyard.platform.store.store import Store


class VerifyResult(BaseModel):
    ok: bool
    problems: list[str]


def verify(config: VerifyConfig) -> VerifyResult:
    try:
        problems = Store(config.path).problems()
    except DamageError as error:
        problems = [str(error)]
    return VerifyResult(ok=not problems, problems=problems)
