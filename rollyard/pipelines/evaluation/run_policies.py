"""The policies of a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rollyard.actors.policy_server import server_metadata
from rollyard.actors.policy_spec import PolicySpec
from rollyard.models.card import Card
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.results import PolicyInfo
from rollyard.platform.policies.openpi.mapping import require_driver

if TYPE_CHECKING:
    from rollyard.pipelines.evaluation.evaluate import EvaluateConfig


def policies_of(config: "EvaluateConfig") -> tuple[PolicySpec, ...]:
    policies = tuple(PolicySpec.parse(name) for name in dict.fromkeys(config.policy))
    for each in policies:
        if sum(other.name == each.name for other in policies) > 1:
            raise RollyardError(
                f"Two policies are both shown as {each.name}. Evaluate them in two runs, or give "
                "each a mapping file of its own."
            )
        if config.geometry == "G0" and each.needs_calibration:
            raise RollyardError(f"{each.name} needs the cameras' calibration. Add --geometry G1.")
    return policies


def policy_info(spec: PolicySpec, native_is_privileged: bool = False) -> PolicyInfo:
    card = spec.card
    return PolicyInfo(
        name=spec.name,
        identity=spec.identity,
        privileged=spec.privileged or (native_is_privileged and spec.acts),
        training_steps=card.steps if card else None,
        data_tag=card.data.data_tag if card else None,
        recipe=spec.recipe,
        settings=spec.settings,
    )


def require_drivers(
    policies: Sequence[PolicySpec], robot: Embodiment | None, geometry: str
) -> None:
    """None stands for one arm under Sys0."""
    for each in policies:
        if each.mapping:
            require_driver(each.mapping, robot)
        if each.lerobot:
            each.lerobot.require_pace(robot)
        if each.lerobot and robot and robot.action_size:
            each.lerobot.require_fit(robot)
    if robot:
        _require_general(policies, robot, geometry)


def _require_general(policies: Sequence[PolicySpec], robot: Embodiment, geometry: str) -> None:
    if geometry != "G0" and not robot.has_servos:
        raise RollyardError(f"The cameras of {robot} have no calibration. Leave --geometry out.")
    for each in policies:
        is_served = each.address and not each.mapping
        if (
            each.llm
            or (each.card and each.privileged)
            or (is_served and not server_metadata(each).get("any_robot"))
        ):
            raise RollyardError(
                f"{each.name} cannot drive {robot}. Give sys1:DIR or module:Class, or one of those "
                "behind this release's `rollyard serve`."
            )
        if robot.action_size and (each.handicap.bias or each.handicap.noise):
            raise RollyardError(
                f"+bias and +noise move waypoints, and {robot} takes actions of its own. Leave "
                f"them out of {each.name}."
            )
        if card := each.card:
            _require_learned(each.name, card, robot)


def _require_learned(name: str, card: Card, robot: Embodiment) -> None:
    key, views = card.port_for(robot), card.data.views
    if not key and (robot.action_size or robot.hands != 1):
        known = (
            " and ".join(str(card.robot(each)) for each in card.ports)
            or "only one hand, from above"
        )
        raise RollyardError(
            f"{name} has not learned {robot}; it knows {known}. Train it on that robot's "
            "episodes. A recording's --mapping must give the same `robot`, `state` and `action`."
        )
    if key and robot.action_size and (rate := card.robot(key).rate) != robot.rate:
        raise RollyardError(
            f"{name} learned actions at {rate:g} Hz, and {robot} takes them at {robot.rate:g} Hz. "
            "Train it on episodes of that rate."
        )
    if not (len(views) == len(robot.views) == 1 or {*views} <= {*robot.views}):
        raise RollyardError(
            f"{name} reads the cameras {', '.join(views)}, and {robot} has "
            f"{', '.join(robot.views) or 'none'}. Give them the same names in its config, or in "
            "the recording's --mapping."
        )
