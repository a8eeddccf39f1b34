"""`rollyard robot judge`"""

import shlex
import signal
from contextlib import suppress

from rollyard.pipelines.configs.robot import RobotJudgeConfig
from rollyard.pipelines.doctor import Check
from rollyard.pipelines.robot.checked import Checked
from rollyard.pipelines.robot.docket import Docket
from rollyard.pipelines.robot.judging_server import JudgingServer
from rollyard.platform.progress import console
from rollyard.platform.real.records import RigRun
from rollyard.platform.store.output import open_output


def robot_judge(config: RobotJudgeConfig) -> Checked:
    """Returns when the verdicts are final, or after Ctrl-C or SIGTERM. It needs the main thread."""
    run = RigRun(config.run)
    if run.for_the_judge and not run.store.manifest.finished:
        with (
            open_output(config.run, run.store.manifest) as output,
            JudgingServer(Docket(output, config.judge), config.port) as server,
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
