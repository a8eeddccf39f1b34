"""A camera's intrinsics, and the ROS `camera_info` file that can hold them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, field_validator, model_validator

from rollyard.platform.core.config import Config
from rollyard.platform.storage.location import Location
from rollyard.platform.storage.user_files import load_config


class Lens(Config):
    """In pixels, with the centre of the top left pixel at (0, 0)."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "none"
    """librealsense's name for the distortion."""
    coefficients: tuple[float, ...] = (0, 0, 0, 0, 0)


class _Matrix(Config):
    rows: int | None = None
    cols: int | None = None
    dt: str | None = None
    data: tuple[float, ...]


class _CameraInfo(Config):
    image_width: PositiveInt
    image_height: PositiveInt
    camera_matrix: _Matrix
    distortion_model: Literal["plumb_bob", "rational_polynomial"] = "plumb_bob"
    distortion_coefficients: _Matrix = Field(_Matrix(data=()))

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        """The other keys describe rectified stereo images, and a colour stream is raw."""
        assert isinstance(values, Mapping)
        if "camera_matrix" not in values:
            raise ValueError("it has no camera_matrix. Give a file from ROS's camera_calibration.")
        return {key: value for key, value in values.items() if key in cls.model_fields}

    @field_validator("distortion_model", mode="before")
    @classmethod
    def _any_case(cls, name: Any) -> Any:
        return str(name).strip().lower()

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        matrix, terms = self.camera_matrix.data, self.distortion_coefficients.data
        if len(matrix) != 9 or min(matrix[0], matrix[4]) <= 0 or matrix[6:] != (0, 0, 1):
            raise ValueError("camera_matrix.data must be fx, 0, cx, 0, fy, cy, 0, 0, 1, row by row")
        if any(terms[5:]):
            raise ValueError("only five distortion terms can be used. Calibrate as plumb_bob.")
        return self


def read_camera_info(file: Location) -> Lens:
    info = load_config(_CameraInfo, file)
    fx, _, cx, _, fy, cy, *_ = info.camera_matrix.data
    return Lens(
        width=info.image_width,
        height=info.image_height,
        fx=fx,
        fy=fy,
        cx=cx,
        cy=cy,
        model="brown_conrady",  # the same polynomial as plumb_bob, in the same order
        coefficients=(*info.distortion_coefficients.data, 0, 0, 0, 0, 0)[:5],
    )
