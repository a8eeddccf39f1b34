"""The process that a user's class runs in. `isolated.py` starts it."""

import faulthandler
import importlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle

from rollyard.platform.core.episode import Outcome
from rollyard.platform.core.policy import Policy, Request
from rollyard.platform.policies.acting import Acting, is_acting
from rollyard.platform.policies.reply import Reply, reply_of
from rollyard.platform.policies.system_calls import report_own_calls


def main(connection: Connection, trace: int, name: str, folder: str) -> None:
    """Sends the means to watch it; then why the class cannot be made, or nothing; then answers
    batches until the end.

    A batch that outlasts its time-out ends the process, which first writes its stacks to `trace`.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    listener = report_own_calls()
    connection.send(listener is not None)
    if listener is not None:
        send_handle(connection, listener, os.getppid())
        os.close(listener)

    module, _, attribute = name.partition(":")
    sys.path.insert(0, folder)
    try:
        policy = getattr(importlib.import_module(module), attribute)()
    except Exception as error:  # the user's code may raise anything
        connection.send(_describe(error))
        return
    acts = is_acting(policy)
    connection.send("" if acts or hasattr(policy, "decide") else "it has neither method")
    policy = Acting(policy) if acts else policy

    while True:
        requests, timeout = connection.recv()
        # The parent times a batch too, but it may have been held up, or killed.
        faulthandler.dump_traceback_later(timeout, file=trace, exit=True)
        answer = _decide(policy, requests)
        faulthandler.cancel_dump_traceback_later()
        connection.send(answer)


def _decide(policy: Policy | Acting, requests: Sequence[Request]) -> list[Reply] | Reply:
    """One reply alone is a fault of the whole batch."""
    began, count = time.perf_counter(), len(requests)
    try:
        if isinstance(policy, Acting):
            return policy.respond(requests)
        returned = policy.decide(requests)
        seconds = time.perf_counter() - began
        if isinstance(returned, Sequence) and len(returned) == count:
            return [reply_of(each, seconds, count) for each in returned]
    except Exception as error:
        seconds = time.perf_counter() - began
        return Reply(fault=Outcome.CRASHED, detail=_describe(error), seconds=seconds)

    detail = f"decide must return a list with one Decision for each request, not {returned!r:.200}"
    return Reply(fault=Outcome.MALFORMED, detail=detail, seconds=seconds)


def _describe(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    is_users = place.filename != __file__ and not place.filename.startswith("<")
    return f"{error!r:.300}" + f" at {place.filename}:{place.lineno}" * is_users


if __name__ == "__main__":
    pipe, trace, name, folder = sys.argv[1:]
    with suppress(EOFError, ConnectionError):
        main(Connection(int(pipe)), int(trace), name, folder)
