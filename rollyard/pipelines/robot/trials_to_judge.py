"""The videos before a judge. Nothing that leaves this class tells of the policy or the order."""

import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from threading import Lock
from typing import Any

import numpy as np

from rollyard.pipelines.report.media import video
from rollyard.pipelines.report.words import outcome_words
from rollyard.pipelines.robot.sealing import seal
from rollyard.platform.core.errors import RollyardError, unknown_name
from rollyard.platform.core.seeding import stable_id
from rollyard.platform.core.task import rule_of, task_of
from rollyard.platform.evaluation.rig_run import RigRun, Ruling, add_ruling
from rollyard.platform.storage.output import Output
from rollyard.platform.storage.user_files import load_config


def order_of(run: RigRun) -> list[int]:
    """The trials for the judge, shuffled the same way at each sitting."""
    return sorted(run.for_the_judge, key=lambda trial: stable_id(run.protocol.frozen_at, trial))


class TrialsToJudge:
    """A mode of the viewer's page. It is over once the verdicts are final."""

    def __init__(self, output: Output, judge: str) -> None:
        self._output, self._judge, self._run = output, judge, RigRun(output.root)
        self.trials, self._lock = order_of(self._run), Lock()
        infos = self._run.episodes.infos() if self.trials else ()
        self._choices = [task_of(each.case).verdicts for each in infos]  # of each episode

    @property
    def is_over(self) -> bool:
        return self._output.manifest.finished

    def get(self, route: list[str], query: Mapping[str, str]) -> dict[str, Any] | None:
        with self._lock:
            match route:
                case ["state"]:
                    return {"mode": "judging", "state": self._state()}
                case ["video", place] if place.isdecimal():
                    return self._video(int(place)) | {"state": self._state()}
        return None

    def post(self, route: list[str], sent: Any) -> dict[str, Any] | None:
        shown = sent.get("shown") if isinstance(sent, dict) else None
        with self._lock:
            match route:
                case ["video", place, outcome] if place.isdecimal():
                    self._rule(int(place), outcome, shown)
                case ["finish"]:
                    self._finish(shown)
                case _:
                    return None
            return {"state": self._state()}

    def _state(self) -> dict[str, Any]:
        return {
            "verdicts": self._verdicts(),
            "labels": {name: outcome_words(name) for each in self._choices for name in each},
            "unrun": len(self._run.to_run),
            "twin": self._output.manifest.config["env"].startswith("twin:"),
            "final": self.is_over,
        }

    def _video(self, place: int) -> dict[str, Any]:
        index = self._run.episode_of[self._trial(place)]
        try:
            episode = self._run.episodes[index]
        except RollyardError:  # its message names the trial's file, and so its place in the order
            raise RollyardError(
                f"Video {place + 1} cannot be read. Judge the others first. `rollyard verify` then "
                "names the file to restore, which gives away when this trial was run."
            ) from None

        case, task = episode.info.case, task_of(episode.info.case)
        ending = max(len(episode) - 1 - case.hold_steps, 0)
        steps = replace(episode, times=case.period * np.arange(len(episode)), reference=None)
        film = video(steps, closely=True)
        return {
            "instruction": " Then: ".join(goal.instruction for goal in case.goals),
            "hint": task.hint(case),
            "rule": f"Success: {rule_of(case)}",
            "choices": [(each, outcome_words(each)) for each in task.verdicts],
            "ending": ending * case.period,
            "film": film and asdict(film),
            "captions": [
                f"Final hold. {words}" if frame >= ending else words
                for frame, words in enumerate(task.captions(episode))
            ],
        }

    def _rule(self, place: int, outcome: str, shown: object) -> None:
        """`shown` is the verdict that the judge saw this video to have, or None."""
        if self.is_over:
            raise RollyardError("The verdicts are final.")
        facts = {"trial": self._trial(place), "judge": self._judge, "at": time.time()}
        if shown != self._verdicts()[place]:
            raise RollyardError(
                "This video was judged in another tab, so your verdict was not saved. The page now "
                "shows that verdict. Give yours again to replace it."
            )
        if outcome not in (choices := self._choices[self._run.episode_of[self._trial(place)]]):
            raise RollyardError(unknown_name("verdict", outcome, choices))
        ruling = load_config(Ruling, overrides=facts | {"outcome": outcome})
        add_ruling(self._output, ruling)
        self._run.rulings[ruling.trial] = ruling

    def _finish(self, shown: object) -> None:
        """`shown` is the list of verdicts that the judge agreed to make final."""
        if self._run.to_run or self._run.to_judge:
            raise RollyardError("Some trials have yet to be run or judged.")
        if shown != self._verdicts():
            raise RollyardError(
                "A verdict was changed in another tab, so nothing was made final. The page now "
                "shows the saved verdicts. Look them over, and try again."
            )
        if not self.is_over:
            seal(self._output)

    def _verdicts(self) -> list[str | None]:
        rulings = self._run.rulings
        return [rulings[each].outcome if each in rulings else None for each in self.trials]

    def _trial(self, place: int) -> int:
        if not 0 <= place < len(self.trials):
            raise RollyardError(f"There is no video {place}.")
        return self.trials[place]
