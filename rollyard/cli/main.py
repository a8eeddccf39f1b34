"""The `rollyard` command."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, NoReturn

import rollyard
from rollyard.cli.flags import add_flags, overrides_from
from rollyard.pipelines.commands import (
    COMMANDS,
    IS_COMMAND,
    ROBOT_COMMANDS,
    Command,
    Ongoing,
    config_of,
    function_of,
)
from rollyard.platform.core.errors import RollyardError, without_secrets
from rollyard.platform.core.waiting import wait_for_interrupt
from rollyard.platform.storage.location import locate
from rollyard.platform.storage.user_files import load_config

_CHECK_FAILED, _MISTAKE = 1, 2
_BY_SIGNAL = 128  # plus the signal's number, as in a shell


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else argv
    arguments = _parser(words).parse_args(words)
    received: list[int] = []
    earlier = IS_COMMAND.set(True)
    try:
        file = locate(arguments.config) if arguments.config else None
        config = load_config(arguments.kind, file, overrides_from(arguments, arguments.kind))
        with _stdout_reserved(), _interruptible(received):
            made = function_of(arguments.command)(config)
    except RollyardError as error:
        print(f"error: {error}", file=sys.stderr)
        return _MISTAKE
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        remote = arguments.command in ("submit", "status", "stop")
        then = "The job goes on" if remote else "The same command goes on from what was committed"
        print(f"Interrupted. {then}.", file=sys.stderr)
        return _BY_SIGNAL + (received[0] if received else signal.SIGINT)
    finally:
        IS_COMMAND.reset(earlier)

    result = made.model_dump(mode="json")
    if arguments.json:
        print(json.dumps(result))
    else:
        from rollyard.cli.printing import print_result

        print_result(made.in_brief() if hasattr(made, "in_brief") else result)
    if isinstance(made, Ongoing):
        with closing(made), suppress(KeyboardInterrupt), _interruptible([]):
            sys.stdout.flush()
            print("It is served until you press Ctrl-C.", file=sys.stderr)
            wait_for_interrupt()
    return result.get("exit_code") or (0 if result.get("ok", True) else _CHECK_FAILED)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))


def _parser(words: Sequence[str] = ()) -> argparse.ArgumentParser:
    """Only the command that `words` begin with is loaded and given its flags."""
    parser = _Parser("rollyard", description="Robot-learning data and rollouts on Ray.")
    parser.add_argument("--version", action="version", version=rollyard.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_commands(commands, COMMANDS, words[:1])

    about = "Commission a real arm or its twin, freeze a run on it, and judge that run."
    robot = commands.add_parser("robot", help=about, description=about)
    inner = robot.add_subparsers(required=True, metavar="COMMAND")
    _add_commands(inner, ROBOT_COMMANDS, words[1:2] if "robot" in words[:1] else (), "robot_")
    return parser


def _add_commands(
    commands: Any, table: Mapping[str, Command], chosen: Sequence[str], prefix: str = ""
) -> None:
    for name, (summary, positional) in table.items():
        # An abbreviation that works today could become ambiguous in the next release.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in chosen:
            kind = config_of(prefix + name)
            command.set_defaults(command=prefix + name, kind=kind)
            add_flags(command, kind, positional)


@contextmanager
def _interruptible(received: list[int]) -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, and is noted in `received`.

    Only the first one acts: `timeout` sends two, and the second would cut the clean-up short.
    """

    def interrupt(number: int, _: object) -> None:
        if not received:
            received.append(number)
            raise KeyboardInterrupt

    earlier = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


@contextmanager
def _stdout_reserved() -> Iterator[None]:
    """Send whatever libraries and child processes print to stderr."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
