"""The models that the trainer serves."""

from collections.abc import Callable

from rollyard.models.card import Card
from rollyard.models.config import ModelKind
from rollyard.models.judge.examples import JudgeExamples
from rollyard.models.judge.network import JudgeNetwork
from rollyard.models.sys1.learning.examples import Sys1Examples
from rollyard.models.sys1.learning.loss import Sys1Learner
from rollyard.models.training.learner import Examples, Learner
from rollyard.models.world.examples import WorldExamples
from rollyard.models.world.loss import WorldLearner

MODELS: dict[ModelKind, tuple[Callable[[Card], Learner], type[Examples]]] = {
    "sys1": (Sys1Learner, Sys1Examples),
    "world": (WorldLearner, WorldExamples),
    "judge": (JudgeNetwork, JudgeExamples),
}
