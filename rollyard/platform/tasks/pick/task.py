"""`pick`: lift the object that the instruction names, and hold it up."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from rollyard.platform.core.case import Case, SceneCase
from rollyard.platform.core.episode import ArmTrack, Episode, TruthTrack
from rollyard.platform.core.observation import Observation
from rollyard.platform.core.policy import Decision, Request
from rollyard.platform.core.scene import Rig
from rollyard.platform.core.stage import Mishap, Stage
from rollyard.platform.core.task import Draw, Marks, Task, Truth
from rollyard.platform.scenes.draw import SceneDraw
from rollyard.platform.skills.motion import GRASP_PHASES
from rollyard.platform.skills.stages import Grasp, Lift, Reach
from rollyard.platform.tasks.pick import measures, teacher, video
from rollyard.platform.tasks.pick.case import PickCase, PickOutcome
from rollyard.platform.tasks.pick.instructions import as_seen
from rollyard.platform.tasks.pick.kit import KitSampler
from rollyard.platform.tasks.pick.sampler import CaseSampler
from rollyard.platform.tasks.pick.success import (
    MISS_THRESHOLD,
    keep_out_entry,
    lifted,
    physical_outcome,
)


class Pick(Task):
    outcomes = tuple(PickOutcome)
    phases = GRASP_PHASES
    verdicts: ClassVar[Mapping[str, str]] = {
        "success": "Success",
        "wrong_object": "Wrong object",
        "not_lifted": "Not high enough",
        "slip": "Not held long enough",
    }
    measure_labels = measures.LABELS
    marks_every_frame = True

    def draw(self, draw: Draw) -> PickCase:
        assert isinstance(draw, SceneDraw)
        return (KitSampler(draw, draw.kit) if draw.kit else CaseSampler(draw)).case()

    def teach(self, request: Request, truth: Truth) -> Decision:
        return teacher.decide(request, truth)

    def stages(self, case: SceneCase) -> tuple[Stage, ...]:
        case = PickCase.of(case)
        return Reach(case.target), Grasp(case.target), Lift(case.target, height=case.lift_height)

    def score(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> str:
        return self.score_replay(case, measured, truth, MISS_THRESHOLD)

    def score_replay(
        self, case: SceneCase, measured: ArmTrack, truth: TruthTrack, threshold: float
    ) -> str:
        times = case.period * np.arange(len(measured.tcp))
        return physical_outcome(PickCase.of(case), times, measured.tcp[:, 0], truth, threshold)

    def mishap(self, case: SceneCase, measured: ArmTrack, truth: TruthTrack) -> Mishap | None:
        case, times = PickCase.of(case), case.period * np.arange(len(measured.tcp))
        if not (entry := keep_out_entry(case, times, measured.tcp[:, 0])):
            return None
        frame, anchor = entry
        words = f"The gripper entered the zone round the {case.scene.objects[anchor].description}."
        return Mishap(frame, words, anchor, final=True)

    def names_places(self, case: SceneCase) -> bool:
        return any(goal.naming == "relation" for goal in PickCase.of(case).goals)

    def rule_for(self, case: Case) -> str:
        return (
            f"The right object, and no other, is at least "
            f"{1000 * PickCase.of(case).lift_height:.0f} mm up for all of the last "
            f"{case.hold_time:.1f} s."
        )

    def seen_through(self, case: SceneCase, rig: Rig) -> SceneCase:
        seen = PickCase.of(super().seen_through(case, rig))
        return seen.model_copy(update={"goals": tuple(as_seen(seen, x) for x in seen.goals)})

    def events(self, case: Case, truth: TruthTrack) -> dict[str, np.ndarray]:
        case = PickCase.of(case)
        return {"lifted": lifted(case, truth)[:, case.target]}

    def measures(self, episode: Episode) -> dict[str, float | None]:
        return measures.measures_of(episode)

    def facets(self, case: Case) -> dict[str, str]:
        case = PickCase.of(case)
        goal, twists = case.goals[0], [each.kind for each in case.disturbances]
        return {
            "Target named by": goal.naming,
            "Constraint": "approach" if goal.approach else "keep out" if goal.keep_out else "none",
            "Disturbance": twists[0] if twists else "changed goal" if case.goals[1:] else "none",
            "Camera rig": f"{case.split}: {case.rig_name}",
            "Target family": case.scene.objects[case.target].asset,
        }

    def marks(self, episode: Episode) -> Marks:
        return video.marks_of(episode)

    def hint(self, case: Case) -> str:
        return f"The right object is the {case.subject_words}."

    def captions(self, episode: Episode) -> list[str]:
        heights, closed = episode.measured.tcp[:, 0, 2], np.zeros(len(episode), int)
        for frame in episode.info.frames_of("close"):
            closed[frame:] = frame
        rises = np.where(closed > 0, 1000 * (heights - heights[closed]), 0)
        return [f"The hand is {round(rise)} mm above where it last closed." for rise in rises]

    def violation(self, case: Case, times: np.ndarray, tcp: np.ndarray) -> str | None:
        return PickOutcome.KEEP_OUT if keep_out_entry(PickCase.of(case), times, tcp) else None

    def judged_as(self, case: Case) -> str:
        return f"pick, lifted {1000 * PickCase.of(case).lift_height:.0f} mm"

    def judged(
        self, case: Case, seen: Sequence[Observation], named: np.ndarray, other: np.ndarray
    ) -> str:
        return video.judged(PickCase.of(case), seen, named, other)


TASK = Pick
