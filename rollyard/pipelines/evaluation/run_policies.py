"""The policies of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rollyard.actors.policy_spec import PolicySpec
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo
from rollyard.platform.formats.importing import advice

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


def require_drivers(policies: Sequence[PolicySpec], robot: Embodiment, geometry: str) -> None:
    """Of a robot that Rollyard has neither kinematics nor calibrated cameras for."""
    if geometry != "G0":
        raise RollyardError(f"The cameras of {robot} have no calibration. Leave --geometry out.")
    for each in policies:
        if each.kind in ("openpi", "llm") or (each.card and each.privileged):
            raise RollyardError(f"{each.name} cannot drive {robot}. Give sys1:DIR or module:Class.")
        if robot.action_size and (each.handicap.bias or each.handicap.noise):
            raise RollyardError(
                f"+bias and +noise move waypoints, and {robot} takes actions of its own. Leave "
                f"them out of {each.name}."
            )
        if robot.action_size and each.card:
            poses = "  action: []" if robot.hands else f"  action: []\n{advice.ARM}"
            raise RollyardError(
                f"{each.name} works on waypoints, and {robot} takes actions of its own. "
                "Give a module:Class that answers with rollyard.Plan.of_actions(rows). Or, for a "
                f"world model that waypoints drive, import and train with this --mapping:\n{poses}"
            )
