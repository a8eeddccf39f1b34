"""The suites of `tidy`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("tidy")
