import making
import pytest

from rollyard import RollyardError
from rollyard.platform.rollout.suite import Suite
from rollyard.platform.tasks.pick.instructions import WORDINGS

PARAPHRASES = [
    *(each for split in WORDINGS.values() for each in split),
    "Hand me {object}!",
    "Bring {object} to me",
    "Lift {object} into the air",
    "Pick {object} up from the table and hold it in place",
    "Pick up {object} on the table",
    "Take {object} in your gripper and raise it to a height of 5 cm",
    "Close the gripper on {object}, then move it up",
    "Move to {object} and lift it without dropping it",
    "Pull {object} upwards. Don’t let it go",
    "Hold on to {object} and lift it for at least 2 seconds",
    "Lift {object} and do not touch the others",
    "Could you pick up {object} right away?",
    "Your task is to lift {object}",
    "Hebe {object} hoch",
]
OTHER_TASKS = [
    "Put {object} in the bowl",
    "PLACE {object} on the table",
    "Pick up {object} and drop it",
    "Lift {object} onto the shelf",
    "Take {object} to bin",
    "Bring {object} over to the left",
    "Into the box goes {object}",
    "{object} belongs in a drawer",
    "Give {object} to the other arm",
    "Lift {object}, then set it down",
    "Grab {object} and let go",
    "Push {object}",
    "Stack {object}",
    "Try flipping {object}",
    "Point at {object}",
    "Don't lift {object}",
    "Do not touch {object}",
    "Pick up anything except {object}",
    "Pick up whatever is next to {object}",
    "Pick up {object} and the bowl",
]


@pytest.mark.parametrize("wording", PARAPHRASES)
def test_a_paraphrase_is_used(wording):
    (case,) = making.cases(1, task=making.PLAIN | {"wordings": [wording]})
    assert case.goals[0].wording == wording


@pytest.mark.parametrize("wording", OTHER_TASKS)
def test_a_wording_of_another_task_is_refused(wording):
    with pytest.raises(RollyardError, match="scored only on lifting"):
        making.cases(1, task={"wordings": ["Lift {object}", wording]})


def test_the_suite_of_a_stored_protocol_opens_with_any_wording():
    suite = Suite.model_validate({"conditions": [{"task": {"wordings": OTHER_TASKS}}]})
    assert len(suite.conditions[0].task.wordings) == len(OTHER_TASKS)
