"""What the report adds for a run on a real rig or its twin."""

from rollyard.pipelines.report.blocks import Table
from rollyard.platform.evaluation.rig_report import RigReport


def rig_notices(rig: RigReport) -> list[str]:
    scoring = "The twin's physics scored it. It was neither frozen beforehand nor judged."
    if rig.scored_by == "judge":
        scoring = (
            f"{rig.judged} of {rig.trials} trials were judged from video, blind to the policy"
            + (f", by {', '.join(rig.judges)}." if rig.judges else ".")
            + " The others failed by a rule." * (rig.judged < rig.trials)
        )
    if rig.same_as_physics is not None:
        scoring += f" The twin's physics agrees with {rig.same_as_physics} of those verdicts."
    twin = "These are a simulated twin's results. No real arm moved, and they say nothing of one."
    return [twin, scoring] if rig.twin else [scoring]


def stops_table(rig: RigReport) -> Table:
    rows = [
        (
            each.trial,
            each.cause.replace("_", " "),
            each.detail,
            "a failure" if each.charged else "run again",
            "" if each.braking_s is None else f"{1000 * each.braking_s:.0f}",
        )
        for each in rig.stops
    ]
    return Table("Stops of the rig", ("Trial", "Cause", "", "Counted as", "Braking (ms)"), rows)
