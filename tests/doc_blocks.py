"""The fenced blocks of README.md and docs/, and those of the last release."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str
    file: str | None  # that the reader is told to save it as

    def __str__(self):
        return f"{self.page}:{self.line}"


def blocks_of(page, text):
    fence = r"^(?P<indent> *)(?P<mark>```+|~~~+)(?P<language>[^\n]*)\n(?P<body>.*?)^ *(?P=mark) *$"
    for found in re.finditer(fence, text, re.MULTILINE | re.DOTALL):
        before = text[: found.start()]
        saved = re.search(r"Save this as `([^`]+)`", before.rstrip().rpartition("\n\n")[2])
        yield Block(
            page=page,
            line=before.count("\n") + 1,
            language=found["language"].strip(),
            text=textwrap.dedent(found["body"]),
            file=saved and saved[1],
        )


def released_pages():
    _, *parts = re.split(
        r"(?m)^# (\S+\.md)$", (ROOT / "tests/format1/examples.md").read_text("utf-8")
    )
    return {f"released/{name}": text for name, text in zip(parts[::2], parts[1::2], strict=True)}


PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
} | released_pages()
BLOCKS = [block for page, text in PAGES.items() for block in blocks_of(page, text)]


def in_language(*languages):
    return [block for block in BLOCKS if block.language in languages]


def is_followed_whole(block):
    """`make smoke` follows these pages as they are written, from a wheel."""
    return block.page == "README.md" or block.page.startswith("docs/guides/")
