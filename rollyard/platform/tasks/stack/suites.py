"""The suites of `stack`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("stack")
