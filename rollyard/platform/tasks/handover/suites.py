"""The suites of `handover`."""

from rollyard.platform.skills.suites import suites_of

SUITES = suites_of("handover")
