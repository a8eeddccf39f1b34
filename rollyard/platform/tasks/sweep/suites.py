"""The suites of `sweep`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("sweep")
