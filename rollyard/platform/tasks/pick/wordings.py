"""Refuses a user's wording that asks for something other than a lift. It reads English only."""

import re
from functools import cache

from rollyard.platform.core.errors import RollyardError

_IT = r"(?:OBJECT|it)"
_HAND = r"(?:(?:the|your|its) )?(?:gripper|hand|fingers|jaws|claw|arm|grip|grasp)"
_ARTICLE = r"(?:the|a|an|my|your|its|that|this|another)"
_TOWARDS = (
    r"(?:in|into|inside|on|onto|upon|atop|to|towards?|under|underneath|beneath|behind|beside|near"
    r"|over|at|between|against|through|across)"
)
_NO_DESTINATION = (
    r"(?:air|sky|ceiling|me|us|place|position|height|table|tabletop|desk|surface|workspace|scene"
    r"|view|front of (?:you|me|us)|end|moment|while|once|least|order|time|one (?:go|motion)"
    r"|show|see|finish|complete|succeed|lift|raise|hold|pick|grab|\d+\w*)"
)

# Parts of a true paraphrase that the patterns below would mistake for another task.
_HARMLESS = re.compile(
    "|".join(
        rf"\b{each}\b"
        for each in (
            r"(?:without|not|don'?t|never) (?:\w+ ){0,2}?"
            r"(?:drop|releas|let|put|set|lower|knock|push|shak|spill|tilt|turn|mov)\w*"
            rf"(?: {_IT})?(?: (?:go|down|over|fall))?",
            rf"(?:without|not|don'?t|never) touch\w* (?!{_IT})\w+",
            rf"(?:open|close|lower|move|put|place|position) {_HAND}(?: down)?(?: {_TOWARDS})?",
            rf"(?:move|go|reach) (?:down )?{_TOWARDS} {_IT}",
            rf"(?:move|pull|carry) (?:{_IT} (?:straight )?up(?:wards?)?|up {_IT})",
            rf"(?:move|pull|remove) {_IT} (?:off|from) the table",
            rf"{_TOWARDS} (?:{_HAND}|(?:{_ARTICLE} )?{_NO_DESTINATION})",
            r"(?:your|my|the robot's) turn",
        )
    )
)
_OTHER_TASK = re.compile(
    "|".join(
        rf"\b{each}\b"
        for each in (
            r"(?:put|plac|drop|stack|push|pull|slid|drag|pour|empt|throw|toss|insert|open|clos"
            r"|rotat|turn|twist|spin|flip|tilt|tip|roll|wip|clean|knock|toppl|shak|wav|releas|lower"
            r"|mov|transfer|deposit|stor|sort|tid|lay|set|press|squeez|crush|cut|fold|hit|tap"
            r"|pok|nudg|touch|point|swap|discard|dump|leav|avoid|ignor|return|hid|cover|fill)"
            r"(?:e|y|ing|[ptn]ing)?",
            rf"let (?:{_IT} )?(?:go|fall)",
            r"(?:not|don'?t|never) (?:pick|lift|grab|grasp|take|raise|get)",
            r"(?:except|but|not|than|instead of|next to|beside|behind|near|nearest|(?:left|right"
            r"|front|top) of) OBJECT",
            rf"OBJECT(?: up)? (?:and|or) {_ARTICLE} \w+",
            rf"{_IT} (?:down|aside|left|sideways|forwards?|backwards?|upside down)",
            rf"{_TOWARDS} {_ARTICLE}(?: other)? \w+",
            rf"{_IT}(?: up)? (?:in|into|inside|on|onto|to|towards?|under) \w+",
        )
    )
)


@cache
def require_paraphrase(wording: str) -> None:
    plain = " ".join(wording.lower().replace("’", "'").split()).replace("{object}", "OBJECT")
    # What is taken out leaves a mark, so that the words on either side do not join up.
    if found := _OTHER_TASK.search(_HARMLESS.sub("…", plain)):
        words = found[0].replace("OBJECT", "{object}")
        raise RollyardError(
            f'The wording "{wording}" asks for another act or a destination ("{words}"), but pick '
            "is scored only on lifting the object and holding it up. Give task.wordings that all "
            "mean that, or choose another --task."
        )
