"""Checks a run's objects and scenes on the driver, before any worker starts."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollyard.platform.core.case import Case
from rollyard.platform.core.embodiment import Embodiment
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.progress import warn
from rollyard.platform.core.scene import Gripper
from rollyard.platform.robots.arm import arm_of
from rollyard.platform.rollout.case_list import CaseList
from rollyard.platform.scenes.objects.asset import Asset
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.scenes.objects.grasp import fits, grasp_width
from rollyard.platform.scenes.objects.object_folder import read_folder
from rollyard.platform.scenes.scene_sampler import MAX_RADIUS
from rollyard.platform.storage.digest import digest_bytes
from rollyard.platform.storage.location import Location, local_copy


@dataclass(frozen=True)
class SceneInputs:
    files: dict[str, bytes]  # a store keeps its own copy of the objects, so that it can be replayed
    warnings: list[str]

    code: dict[str, str]  # digests of a user's tasks
    samples: Sequence[Case] = ()  # of every condition

    @property
    def robot(self) -> Embodiment | None:
        """Any that is not one arm under Sys0."""
        return next((each.embodiment for each in self.samples if each.embodiment.key), None)

    @property
    def digests(self) -> dict[str, str]:
        return {name: digest_bytes(content) for name, content in self.files.items()} | self.code


def prepare_scenes(cases: CaseList, folder: Location | None) -> SceneInputs:
    gripper = arm_of(cases.conditions[0].engine).usual_gripper
    assets, notes = [], list[str]()
    if folder:
        with local_copy(folder) as copy:
            assets = read_folder(copy, notes.append)

    unfit = [text for asset in assets if (text := _unfit(asset, gripper))]
    warnings = notes + unfit
    if assets and len(unfit) == len(assets):
        raise RollyardError(f"No object in {folder} can be grasped. Add one. {' '.join(warnings)}")
    for text in warnings:
        warn(text)

    samples = cases.cases(Catalogue(assets), range(len(cases.conditions) * len(cases.variants)))
    files = {f"objects/{each.name}.npz": each.to_npz() for each in assets}
    return SceneInputs(files, warnings, cases.digests, samples)


def _unfit(asset: Asset, gripper: Gripper) -> str | None:
    if asset.radius > MAX_RADIUS:
        return (
            f"{asset.name} is {2000 * asset.radius:.0f} mm across, too wide to share the table "
            f"(at most {2000 * MAX_RADIUS:.0f} mm). It is left out."
        )
    if not fits(asset, gripper):
        return (
            f"{asset.name} is {1000 * grasp_width(asset):.0f} mm wide, too wide to grasp with a "
            f"{1000 * gripper.stroke:.0f} mm gripper. It appears in scenes but is never the target."
        )
    return None
