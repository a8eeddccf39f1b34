"""The `rollyard` command."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import rollyard
from rollyard.cli.flags import add_flags, overrides_from
from rollyard.platform.config import load_config
from rollyard.platform.errors import RollyardError

# Each command with its positional fields. Its function and config are found by its name.
_COMMANDS = {
    "demo": (),
    "doctor": (),
    "collect": (),
    "perturb": ("store",),
    "build": ("stores",),
    "inspect": ("path",),
    "verify": ("path",),
    "train": ("model", "shards"),
    "evaluate": (),
    "calibrate": ("world", "stores"),
    "probe": ("shards",),
    "study": (),
    "serve": ("policy",),
    "agree": ("paths",),
    "report": ("paths",),
}
_CHECK_FAILED, _MISTAKE, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        config = load_config(
            arguments.kind, arguments.config, overrides_from(arguments, arguments.kind)
        )
        with _stdout_reserved():
            result = getattr(rollyard, arguments.command)(config).model_dump(mode="json")
    except RollyardError as error:
        print(f"error: {error}", file=sys.stderr)
        return _MISTAKE
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        print("Interrupted. The same command goes on from what was committed.", file=sys.stderr)
        return _INTERRUPTED

    if arguments.json:
        print(json.dumps(result))
    else:
        from rollyard.cli.printing import print_result

        print_result(result)
    return 0 if result.get("ok", True) else _CHECK_FAILED


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "rollyard", description="Robot-learning data and rollouts on Ray."
    )
    parser.add_argument("--version", action="version", version=rollyard.__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, positional in _COMMANDS.items():
        kind = getattr(rollyard, f"{name.capitalize()}Config")
        # An abbreviation that works today could become ambiguous in the next release.
        command = commands.add_parser(
            name, help=kind.__doc__, description=kind.__doc__, allow_abbrev=False
        )
        command.set_defaults(kind=kind)
        add_flags(command, kind, positional)
    return parser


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
