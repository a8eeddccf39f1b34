"""The suites of `carry`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("carry")
