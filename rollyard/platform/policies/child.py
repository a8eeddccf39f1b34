"""The process that a user's class runs in. `isolated.py` starts it."""

import faulthandler
import os
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.core.policy import Request
from rollyard.platform.policies.guest import GuestError
from rollyard.platform.policies.reply import MisfitError, Reply
from rollyard.platform.policies.system_calls import report_own_calls
from rollyard.platform.policies.user_class import Instance, PolicyClass


def main(connection: Connection, trace: int) -> None:
    """Sends the means to watch it; then why the class cannot be made, or nothing; then answers
    batches until the end.

    A batch that outlasts its time-out ends the process, which first writes its stacks to `trace`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable()
    made_of: PolicyClass = connection.recv()
    listener = report_own_calls()
    connection.send(listener is not None)
    if listener is not None:
        send_handle(connection, listener, os.getppid())
        os.close(listener)

    try:
        policy = made_of.instance()
    except RollyardError as error:
        connection.send(error)
        return
    except Exception as error:  # the user's code may raise anything
        connection.send(made_of.refusal(_reported(error)))
        return
    connection.send(None)

    while True:
        requests, timeout = connection.recv()
        # The parent times a batch too, but it may have been held up, or killed.
        faulthandler.dump_traceback_later(timeout, file=trace, exit=True)
        answer = _decide(policy, requests)
        faulthandler.cancel_dump_traceback_later()
        connection.send(answer)


def _decide(policy: Instance, requests: Sequence[Request]) -> list[Reply] | Reply | MisfitError:
    """One reply alone is a fault of the whole batch."""
    began = time.perf_counter()
    try:
        replies = policy.replies(requests)
    except MisfitError as error:
        return error
    except Exception as error:
        seconds = time.perf_counter() - began
        return Reply(fault=Outcome.CRASHED, detail=_reported(error), seconds=seconds)
    return replies[0] if len(replies) > 1 and replies[0] is replies[1] else replies


def _reported(error: Exception) -> str:
    """Prints its traceback, and gives one line."""
    if isinstance(error, GuestError):
        return str(error)
    traceback.print_exception(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    is_users = not place.filename.startswith((str(Path(__file__).parent), "<"))
    return f"{error!r:.300}" + f" at {place.filename}:{place.lineno}" * is_users


if __name__ == "__main__":
    pipe, trace = map(int, sys.argv[1:])
    with suppress(EOFError, ConnectionError):
        main(Connection(pipe), trace)
