"""The questions, pairs and checks that `pick` adds to the records of every task."""

from rollyard.platform.tasks.pick.records.maker import PickRecords

RECORDS = PickRecords
