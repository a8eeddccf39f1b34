"""The suites of `insert`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("insert")
