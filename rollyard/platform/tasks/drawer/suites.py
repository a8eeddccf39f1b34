"""The suites of `drawer`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("drawer")
