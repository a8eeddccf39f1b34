"""The policies of a run."""

from typing import TYPE_CHECKING

from rollyard.actors.policy_spec import PolicySpec
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo

if TYPE_CHECKING:
    from rollyard.pipelines.evaluation.evaluate import EvaluateConfig


def policies_of(config: "EvaluateConfig") -> tuple[PolicySpec, ...]:
    policies = tuple(PolicySpec.parse(name) for name in dict.fromkeys(config.policy))
    for each in policies:
        if config.geometry == "G0" and each.needs_calibration:
            raise RollyardError(f"{each.name} needs the cameras' calibration. Add --geometry G1.")
    return policies


def policy_info(spec: PolicySpec) -> PolicyInfo:
    card = spec.card
    return PolicyInfo(
        name=spec.name,
        identity=spec.identity,
        privileged=spec.privileged,
        training_steps=card.steps if card else None,
        data_tag=card.data.data_tag if card else None,
        recipe=spec.recipe,
        settings=spec.settings,
    )
