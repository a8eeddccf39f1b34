"""A user's own G questions, one JSON object a line."""

import io
import json
from typing import Self

import numpy as np
from PIL import Image, ImageOps
from pydantic import ConfigDict, Field, StrictInt, model_validator

from rollyard.platform.core.case import Split
from rollyard.platform.core.config import Config
from rollyard.platform.core.errors import RollyardError
from rollyard.platform.records.questions.general import General, split_of_source
from rollyard.platform.records.record import Choice
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config, read_limited

_MEGABYTES = 500  # of a file of questions, and of an image
_LINE_LENGTH = 1_000_000
# Not EPS, which Pillow would hand to Ghostscript to run.
_IMAGES = ("PNG", "JPEG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")


class Question(Config):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    question: str = Field(min_length=1)
    candidates: tuple[str, ...] = Field(min_length=2, max_length=32)
    answer: StrictInt | str | tuple[StrictInt | str, ...]
    """A candidate's text or its index from 0, or a list of those if several are valid."""
    context: str = ""
    image: str | None = None
    """A path from the file's own folder."""
    source: str | None = None
    """Questions with one source share a split. By default, the image or the context."""
    split: Split | None = None
    licence: str = "not stated"

    @property
    def facts(self) -> str:
        return self.source or self.image or self.context or self.question

    @property
    def answers(self) -> list[str]:
        given = self.answer if isinstance(self.answer, tuple) else (self.answer,)
        return [self._resolve(each) for each in given]

    def _resolve(self, answer: int | str) -> str:
        texts = [each for each in self.candidates if each == str(answer)]
        texts = texts or [each for each in self.candidates if each.lower() == str(answer).lower()]
        if isinstance(answer, int) and 0 <= answer < len(self.candidates):
            if texts and texts != [self.candidates[answer]]:
                raise ValueError(f'answer {answer} could be an index or a text. Write "{answer}".')
            return self.candidates[answer]
        if len(texts) != 1:
            raise ValueError(f"answer {answer!r} is not one of {list(self.candidates)}")
        return texts[0]

    @model_validator(mode="after")
    def _is_answerable(self) -> Self:
        if len(set(self.candidates)) < len(self.candidates):
            raise ValueError("two candidates are the same")
        if not self.answers:
            raise ValueError("give at least one answer")
        return self

    def as_general(self, file: Location, size: int) -> General:
        choice = Choice("user", self.question, self.candidates, self.answers)
        path = (self.image or "").replace("\\", "/")
        picture = read_picture(file.parent / path, size) if path else None
        split = self.split or split_of_source(self.facts)
        return General(
            self.facts, split, choice, self.context, picture, None, file.name, self.licence
        )


def read_questions(file: Location) -> list[Question]:
    content = read_limited(file, _MEGABYTES)
    try:
        lines = content.decode(json.detect_encoding(content)).split("\n")
    except UnicodeDecodeError:
        raise RollyardError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None

    questions = []
    for number, line in enumerate(lines, 1):
        try:
            questions += [_parse(line)] if line.strip() else []
        except RollyardError as error:
            raise RollyardError(f"{file}, line {number}: {error}") from None
    if not questions:
        raise RollyardError(f"{file} holds no questions. Write one JSON object on each line.")

    # A split that is stated once holds for every question on the same source.
    stated: dict[str, Split] = {}
    for each in questions:
        if each.split and stated.setdefault(each.facts, each.split) != each.split:
            raise RollyardError(f"{file}: '{each.facts}' is in two splits. Keep it in one.")
    return [each.model_copy(update={"split": stated.get(each.facts)}) for each in questions]


def read_picture(file: Location, size: int) -> np.ndarray:
    try:
        with Image.open(io.BytesIO(read_limited(file, _MEGABYTES)), formats=_IMAGES) as image:
            return np.asarray(
                ImageOps.pad(ImageOps.exif_transpose(image).convert("RGB"), (size, size))
            )
    except (OSError, Image.DecompressionBombError) as error:
        raise RollyardError(
            f"Cannot read the image {file}: {error}. Save it as a PNG or JPEG of usual size."
        ) from None


def _parse(line: str) -> Question:
    if len(line) > _LINE_LENGTH:
        raise RollyardError(f"longer than {_LINE_LENGTH:,} characters. Write one question a line.")
    try:
        values = json.loads(line)
    except RecursionError:
        raise RollyardError("nested too deeply. A question holds only lists of text.") from None
    except ValueError as error:
        raise RollyardError(f"not JSON ({error}). Write one whole object on each line.") from None
    if not isinstance(values, dict):
        raise RollyardError(
            'not an object. Write {"question": ..., "candidates": ..., "answer": ...}.'
        )

    values = {key.strip().lower(): value for key, value in values.items() if value is not None}
    if isinstance(values.get("split"), str):
        values["split"] = values["split"].strip().lower()
    return load_config(Question, overrides=values)
