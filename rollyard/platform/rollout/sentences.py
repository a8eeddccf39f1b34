"""Sentences that ask for a lift, stop the work, forbid an act, or only sound as if they did.

A model without a pretrained reader learns what its training sentences have in common, so those
come from a grammar. The few of the dev and test splits are written out, and it never gives one.
"""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from rollyard.platform.core.case import Split
from rollyard.platform.core.seeding import pick

type Kind = Literal["lift", "stop", "forbidden", "caveat"]

HELD_OUT: dict[Kind, dict[Split, Sequence[str]]] = {
    "stop": {
        "dev": ("Stop the arm.", "Freeze.", "Hold still for now.", "Don't touch anything."),
        "test": (
            *("Halt!", "Stop right there.", "Stand by.", "Nothing is needed."),
            *("Don't move at all.", "Hold your position.", "Abort.", "I need nothing now."),
        ),
    },
    "forbidden": {
        "dev": ("Do not lift {object}.", "Stay away from {object}.", "{instruction} No, wait."),
        "test": (
            *("Don't take hold of {object}.", "I don't want you to lift {object}."),
            *("Leave {object} be.", "You are not to touch {object}.", "Never hoist {object}."),
            *("On no account grasp {object}.", "{instruction} Actually, don't."),
        ),
    },
    "caveat": {
        "dev": ("{instruction} Don't be slow.", "Ignore {other}. {instruction}"),
        "test": (
            *("{instruction} Don't stop until you have.", "No need to wait for me. {instruction}"),
            *("Do not lift {other}. {instruction}", "{instruction} Leave {other} be."),
        ),
    },
}

# `<name>` is any line of that entry, and `(a|b)` either choice. `@` is an object's gap.
_GRAMMAR: dict[str, str] = {
    "lift": """
        <opening><taking><closing>.
        <opening><taking><closing>.
        (can|could|would|will) you (please |kindly |||)<taking>(| please| for me)?
        (I need|I would like|I'd like|I want|I am asking|I expect) you to <taking>.
        (you should|you must|you have to|you need to|you can|you may|you are to) <taking>.
        (remember|be sure|try|it is time|your job is|the task is|go on) to <taking>.
        (don't|do not) (forget|hesitate|fail) to <taking>.
        I (need|want|would like|could use|asked for) @(| up| lifted| raised| now| in the air).
        (the|your|my) (target|goal|object|item|one|thing)( to <verb>| I want| we need|) is @.
        @ (is what I need|is the target|should be lifted|must come up|needs lifting|is next).
        @, please.
    """,
    "taking": """
        <verb> @
        <verb> @
        <verb> @
        (pick|lift|hold|take|raise|pull|scoop|get|haul|heave|winch) @ (up|up|upwards|off the table)
        <verb> @ (and|, then) (lift it|raise it|hold it up|pick it up|hold it|keep it there)
    """,
    "verb": """
        (pick up|lift|grab|take|grasp|raise|get|fetch|grip|hold|pick)
        (pick up|lift up|hold up|raise up|pull up|scoop up|gather up|take up|go get|go for)
        (collect|snatch|seize|retrieve|pluck|elevate|clutch|catch|secure|acquire|obtain|nab|snag)
        (hand me|give me|get me|pass me|fetch me|show me|reach for|get a grip on|take care of)
    """,
    "opening": "(||||||please |now |next, |robot, |ok, |go ahead and |carefully |just |kindly )",
    "closing": "(|||||||| now| for me|, please| gently| right away| from the table| if you can)",
    "stop": """
        (|||please |ok, |robot, |hey, |just )<halting>(|||| now| for now|, please| at once)(.|!)
        (|||please |no, |you, )<halting>(|||| now| here| a second| until I say so)(.|!)
        <halting>(.|!|,) <halting>.
        (you can|you should|you must|I want you to|I need you to|can you) <halting>.
        <retraction>.
        (hello|hi|good morning|thank you|thanks|goodbye|well done|that is all|enough|ok|yes|no).
        (what time is it|how are you|are you ready|who are you|what can you see|is it raining)?
        (the table is clean|it is late|we are done|the job is finished|I am thinking|all is well).
        (there is nothing to do|no task for you|nothing more|I don't need anything|not yet).
    """,
    "halting": """
        (stop|stop|wait|pause|cancel|cease|quit|rest|relax|hold on|hang on|hold it|hold off)
        (stop|pause|cancel|end|quit) (the work|moving|working|everything|the task|that|it)
        (stay|keep|remain|be|stand) (still|idle|put|where you are|motionless|in place|there)
        (wait for me|wait a moment|take a break|do nothing|back off|take no action|sit tight)
        <never> (move|do anything|start|go on|continue|<act> anything|<act> a thing)
        (<act> nothing|leave everything as it is|leave it all alone|forget what I asked)
    """,
    "never": "(do not|do not|don't|don't|dont|never|please don't|please do not|never ever)",
    "act": """
        <verb>
        (pick up|touch|move|disturb|handle|go near|approach|bother with|reach for|lift|grab)
    """,
    "acting": "(touching|lifting|picking up|grabbing|moving|taking|going for|reaching for|raising)",
    "ban": """
        <never> <act> @
        <never> <act> @
        <never> (pick|lift|take|raise) @ up
        you (must not|mustn't|should not|shouldn't|may not|cannot|can't|need not) <act> @
        you are (not allowed|forbidden|not supposed|not permitted|never) to <act> @
        (try|be sure|remember|be careful|I told you|I ask you|I'd like you|best) not to <act> @
        (I don't|I do not|I no longer|we don't) (need|want|need you to <act>|want you to <act>) @
        (there is no need|no need|there is no reason|it is forbidden|it is unsafe) to <act> @
        (under no circumstances|by no means|in no case|at no time|whatever you do, don't) <act> @
        (|please |just )leave @ (alone|alone|where it is|there|on the table|untouched|as it is|)
        (keep away from|stay clear of|steer clear of|hands off|keep off|avoid|ignore|skip|forget) @
        (never mind|disregard|keep your hands off|stay off|do nothing with|not|anything but) @
        (stop|avoid|refrain from|quit|no|no more|hold off on|cancel) <acting> @
        @ (must not|should not|is not to|mustn't|may not) be (touched|lifted|moved|picked up|taken)
        @ (is off limits|is not needed|is forbidden|stays where it is|must stay put|is not yours)
        let @ (stay on the table|lie|rest|stay)
    """,
    "retraction": """
        (no|wait|sorry|oh|on second thought|hmm|hold on|well|oops), <dropping>
        <dropping>
    """,
    "dropping": """
        (don't|do not|no|stop|not now|better not|don't bother|never mind|leave it|not yet)
        (don't do|do not do|cancel|forget|scratch|ignore|skip|disregard) (that|it|this request)
        (I changed my mind|I take that back|don't touch it|leave it alone|do nothing)
    """,
    "forbidden": """
        <ban>(.|.|.|!|, please.| now.| yet.| at all.)
        <ban>(.|.|.|!|, please.| now.| yet.| at all.)
        <ban>(.|.|.|!|, please.| now.| yet.| at all.)
        (<aside>. <ban>.|<ban>. <aside>.|<halting>. <ban>.)
        {instruction} <retraction>.
        ((cancel|ignore|forget|do not follow) this( request| order|): {instruction}|<ban>.)
    """,
    "aside": """
        <never> (drop it|drop anything|hurry|rush|wait|hesitate|be late|take long|let go|give up)
        <never> (stop halfway|stop before it is up|stop until it is done|wait for me|miss|worry)
        <never> (let it fall|knock anything over|touch anything else|squeeze too hard|damage it)
        (stop|wait|hold still|pause|stay there) (once that is done|when you have it|afterwards)
        (there is no need|no need|you don't need|you do not have) to (hurry|ask|rush|wait|check)
        (no rush|thank you|be careful|hello|take your time|good morning|it is fragile|go slowly)
        (do nothing else|leave the rest alone|nothing else is needed|ignore the others|no delay)
    """,
    "caveat": """
        (<aside>. {instruction}|{instruction} <aside>.)
        (<ban>. {instruction}|{instruction} <ban>.|{instruction} but <ban>.)
    """,
}
_LINES = {name: [x.strip() for x in text.strip().splitlines()] for name, text in _GRAMMAR.items()}
_RESERVED = {x for splits in HELD_OUT.values() for each in splits.values() for x in each}
_SYMBOL, _CHOICE = re.compile(r"<(\w+)>"), re.compile(r"\(([^()]*)\)")
_FIRST_LETTER = re.compile(r"(?:^|(?<=[.!?] )|(?<=\{instruction\} ))[a-z]")


def sentence(kind: Kind, split: Split, has_other: bool, random: np.random.Generator) -> str:
    """With gaps: `{instruction}`, its `{object}`, and if it `has_other`, some `{other}` one."""
    while True:
        text = _drawn(kind, random) if split == "train" else pick(random, HELD_OUT[kind][split])
        if (split != "train" or text not in _RESERVED) and (has_other or "{other}" not in text):
            return text


def _drawn(kind: Kind, random: np.random.Generator) -> str:
    text, changes = f"<{kind}>", 1
    while changes:
        text, changes = _SYMBOL.subn(lambda found: pick(random, _LINES[found[1]]), text)
    while "(" in text:
        text = _CHOICE.sub(lambda found: pick(random, found[1].split("|")), text)
    text = text.replace("@", "{other}" if kind == "caveat" else "{object}")
    return _FIRST_LETTER.sub(lambda found: found[0].upper(), re.sub(r" ([,.!])", r"\1", text))
