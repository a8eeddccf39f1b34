"""The T and B records that a restored scene and the teacher give, and the checks of their truth."""

from rollyard.platform.tasks.pick.records.maker import flaw_of, records_of
from rollyard.platform.tasks.pick.records.object_truth import object_truths

__all__ = ["flaw_of", "object_truths", "records_of"]
