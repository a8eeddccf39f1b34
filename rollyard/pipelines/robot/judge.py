"""`rollyard robot judge`"""

import getpass
import shlex
import signal
from contextlib import suppress

from pydantic import Field

from rollyard.pipelines.robot.settings import Checked
from rollyard.pipelines.robot.trials_to_judge import TrialsToJudge
from rollyard.pipelines.viewer.server import PageServer
from rollyard.platform.checks.findings import Check
from rollyard.platform.core.config import Config
from rollyard.platform.core.progress import console
from rollyard.platform.evaluation.rig_run import RigRun
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.output import open_output


class RobotJudgeConfig(Config):
    """Serve the page on which a run's videos are judged, blind to the policy."""

    run: Location
    port: int = Field(0, ge=0, le=65535)
    """On loopback. 0 takes a free one."""
    judge: str = Field(default_factory=getpass.getuser, min_length=1)
    """The name that verdicts are stored under. By default, the user's."""


def robot_judge(config: RobotJudgeConfig) -> Checked:
    """Returns when the verdicts are final, or after Ctrl-C or SIGTERM. It needs the main thread."""
    run = RigRun(config.run)
    if run.for_the_judge and not run.store.manifest.finished:
        with (
            open_output(config.run, run.store.manifest) as output,
            PageServer(TrialsToJudge(output, config.judge), config.port) as server,
        ):
            earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                console.print(f"Judge at {server.url}")
                server.serve_forever()
            signal.signal(signal.SIGTERM, earlier)

    run = RigRun(config.run)
    total, due, final = (
        len(run.protocol.trials),
        len(run.for_the_judge),
        run.store.manifest.finished,
    )
    found = {
        "trials": (not run.to_run, f"{total - len(run.to_run)} of {total} have been run"),
        "verdicts": (not run.to_judge, f"{due - len(run.to_judge)} of {due} videos have one"),
        "final": (final, "the run has its results" if final else "the run has no results yet"),
    }
    return Checked.of(
        run.store.manifest.config["env"],
        [Check(name=name, ok=ok, detail=detail) for name, (ok, detail) in found.items()],
        f"rollyard report {shlex.quote(str(config.run))}" if final else None,
    )
