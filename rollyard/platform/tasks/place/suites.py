"""The suites of `place`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("place")
