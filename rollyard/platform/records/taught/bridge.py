"""B records: choice questions about the very moment of a T record, answered from the truth."""

from collections.abc import Sequence

import numpy as np

from rollyard.platform.core.case import SceneCase
from rollyard.platform.core.episode import Episode
from rollyard.platform.core.policy import Status
from rollyard.platform.records.moment import is_blank, provenance_of
from rollyard.platform.records.record import UNKNOWN, Choice, Record, Targets
from rollyard.platform.rollout.events import is_closing
from rollyard.platform.scenes.objects.catalogue import Catalogue
from rollyard.platform.skills.motion import is_recovery

_NEXT = ("carry on", "open, rise and try again", "wait and look again", "ask for help", "finish")
# Most moments are uneventful; asking about them less often keeps the answers balanced.
_DULL = {
    ("failure", "none"): 0.15,
    ("recovery", "carry on"): 0.15,
    ("held", "no"): 0.5,
    ("done", "no"): 0.15,
}


class Questions:
    """Each method gives one question, or None where the truth is too close to call."""

    def __init__(self, episode: Episode, record: Record, catalogue: Catalogue) -> None:
        assert episode.truth is not None and record.inputs.frame is not None
        self._episode, self._truth, self._frame = episode, episode.truth, record.inputs.frame
        self._moment, self._label, self._catalogue = record, record.targets, catalogue

        self._scene = SceneCase.of(episode.info.case).scene
        self._poses = episode.truth.object_poses[self._frame]
        self._tcp = episode.measured.tcp[self._frame, 0]
        self._blank = is_blank(episode, self._frame)

        shut = is_closing(self._scene.rig.gripper.stroke, episode.executed.gripper[self._frame])
        self._shut = bool(shut.any())
        self._held = episode.truth.held[self._frame] & self._shut

    def records(self, random: np.random.Generator) -> list[Record]:
        """Two to four questions on the inputs of the moment."""
        episode, moment = self._episode, self._moment
        choices = [each for each in self.choices() if each]

        weights = np.array([_DULL.get((each.topic, each.answers[0]), 1.0) for each in choices])
        count = min(int(random.integers(2, 5)), len(choices))
        records = []
        for index in random.choice(len(choices), count, replace=False, p=weights / weights.sum()):
            candidates, answers = choices[index].shuffled(random)
            question = {"question": choices[index].question, "candidates": candidates}
            records.append(
                Record(
                    kind="B",
                    topic=choices[index].topic,
                    group=moment.group,
                    inputs=moment.inputs.model_copy(update=question | {"output_schema": "choice"}),
                    targets=Targets(answers=answers),
                    provenance=provenance_of(episode, "simulator state", "physics"),
                )
            )
        return records

    def choices(self) -> Sequence[Choice | None]:
        return self.target(), self.held(), self.done(), self.recovery()

    def target(self) -> Choice | None:
        objects, question = self._label.objects, "Which object must the gripper go to next?"
        names = [each.description for each in objects]
        wanted = [each.description for each in objects if each.role == "target"]
        if not wanted:
            return None
        return Choice("target", question, (*names, UNKNOWN), [UNKNOWN] if self._blank else wanted)

    def held(self) -> Choice:
        return self._yes_no("held", "Is the gripper holding something now?", self._held.any())

    def done(self) -> Choice | None:
        if (progress := self._episode.progress) is None:
            return None
        return self._yes_no(
            "done", "Is everything as it was asked for?", progress[self._frame] >= 1
        )

    def recovery(self) -> Choice:
        """Read off the T label, so that the two always agree."""
        stops = {Status.OBSERVE: _NEXT[2], Status.ESCALATE: _NEXT[3], Status.COMPLETE: _NEXT[4]}
        moving = _NEXT[1] if is_recovery(self._label.phase) else _NEXT[0]
        answer = stops.get(Status(self._label.status or ""), moving)
        return Choice("recovery", "What should the robot do next?", _NEXT, [answer])

    def _yes_no(self, topic: str, question: str, holds: bool) -> Choice:
        answer = UNKNOWN if self._blank else "yes" if holds else "no"
        return Choice(topic, question, ("yes", "no", UNKNOWN), [answer])
