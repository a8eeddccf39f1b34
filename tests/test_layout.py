"""What code outside a task's folder, a robot's file and `formats` must not know.

These read the source. `test_examples.py` runs a task and a robot that are unlike the built-in ones.
"""

import ast
import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "rollyard"
OLD_FORMAT = "platform/storage/format1.py"


def words_of(source):
    """Each name, `.attribute`, imported module and short 'string', with its line."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Name(id=word) | ast.arg(arg=word) | ast.keyword(arg=str(word)):
                yield word, node.lineno
            case ast.FunctionDef(name=word) | ast.ClassDef(name=word) | ast.alias(name=word):
                yield word, node.lineno
            case ast.ImportFrom(module=word):
                yield word, node.lineno
            case ast.Attribute(value=owner, attr=word):
                yield f"{ast.unparse(owner).rpartition('.')[2]}.{word}", node.lineno
            case ast.Constant(value=str(word)) if " " not in word:
                yield f"'{word}'", node.lineno


# For each rule: the words that breach it, a line that does, and where such words belong.
RULES = {
    "no target object, lift height or grasp phase": (
        r"(.*\.)?(lift_height|target_object|Phase|Pick[A-Z]\w*)"
        r"|(case|goal)\.(target|keep_out|approach|naming)"
        r"|'(approach|align|lift|recover|wrong_object|not_lifted|keep_out)'",
        "rise > case.lift_height",
        (
            *("platform/tasks/", "platform/skills/", OLD_FORMAT, "__init__.py"),
            "platform/failures/staged/mistake_families.py",  # a family is called wrong_object too
        ),
    ),
    "no particular arm, and no rate of one": (
        r".*\.robots\.(rizon|panda)|RIZON|PANDA|CONTROL_PERIOD|JOINTS",
        "from rollyard.platform.robots.rizon import CONTROL_PERIOD",
        (
            *("platform/robots/", "platform/tasks/"),
            *("platform/worlds/real/", "pipelines/robot/"),  # the drivers of a Rizon
            "platform/scenes/objects/robosuite_assets.py",  # from the package that holds the Panda
        ),
    ),
    "no hand that points down": (
        r"(.*\.)?top_down",
        "Plan.top_down(path, 0, 0)",
        (
            *("platform/robots/", "platform/tasks/", "platform/skills/", "platform/worlds/real/"),
            # These offer it, as a form that a policy may choose to answer in.
            *("platform/core/geometry/", "platform/core/policy.py", "platform/policies/"),
            "models/sys1/reply.py",
        ),
    ),
    "no asking whether an episode was imported": (
        r".*\.imported|is_imported|Imported|DataMapping",
        "if episode.info.imported: pass",
        ("platform/formats/", "platform/core/mapping.py", "platform/core/episode.py", OLD_FORMAT),
    ),
}


@pytest.mark.parametrize(("pattern", "breach", "homes"), RULES.values(), ids=RULES)
def test_code_elsewhere_knows(pattern, breach, homes):
    assert any(re.fullmatch(pattern, word) for word, _ in words_of(breach))
    found = [
        f"{name}:{line} {word}"
        for file in sorted(PACKAGE.rglob("*.py"))
        if not (name := str(file.relative_to(PACKAGE))).startswith(homes)
        for word, line in words_of(file.read_text("utf-8"))
        if re.fullmatch(pattern, word)
    ]
    assert not found, "\n".join(found)
