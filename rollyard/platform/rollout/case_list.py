"""The numbered cases of a collection or a suite."""

from collections.abc import Sequence
from dataclasses import dataclass

from rollyard.platform.core.case import Case, Variant
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.tasks.pick.kit import KitSampler
from rollyard.platform.tasks.pick.sampler import CaseSampler
from rollyard.platform.tasks.pick.settings import SceneConfig


@dataclass(frozen=True)
class CaseList:
    """Conditions change fastest, then variants, then scenes, so that any prefix is balanced."""

    conditions: tuple[SceneConfig, ...]
    stream: str
    salt: str = ""
    variants: tuple[Variant, ...] = ("base",)
    kit: int | None = None  # so many objects, each the target in turn

    def cases(self, catalogue: Catalogue, units: range) -> list[Case]:
        shared = (catalogue, self.stream, self.salt)
        samplers = [
            KitSampler(each, *shared, self.kit) if self.kit else CaseSampler(each, *shared)
            for each in self.conditions
        ]
        paired = any(each.startswith("other_target") for each in self.variants)

        cases = []
        for unit in units:
            turn, condition = divmod(unit, len(samplers))
            scene, variant = divmod(turn, len(self.variants))
            index = scene * len(samplers) + condition
            cases.append(samplers[condition].case(index, self.variants[variant], paired))
        return cases


@dataclass(frozen=True)
class FixedCases:
    given: Sequence[Case]

    def cases(self, catalogue: Catalogue, units: range) -> list[Case]:
        return [self.given[unit] for unit in units]
