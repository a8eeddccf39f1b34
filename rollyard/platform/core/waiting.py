"""What the main thread does while other threads serve."""

import time
from typing import NoReturn

_NAP = 0.2  # s


def wait_for_interrupt() -> NoReturn:
    """It wakes often, since a signal that the system hands to another thread ends no sleep."""
    while True:
        time.sleep(_NAP)
