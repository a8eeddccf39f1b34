"""TFRecord files of `tf.train.Example`. TensorFlow itself would take a gigabyte to install."""

import os
import struct
from collections.abc import Iterator, Sequence
from functools import cache
from typing import IO, Any

import google_crc32c
from google.protobuf import descriptor_pb2, message_factory, text_format

from rollyard.platform.formats.files.bad_data import RESTORE, BadData, reading

_HEADER, _CHECKSUM = struct.Struct("<QI"), struct.Struct("<I")
_SCHEMA = """
name: "example.proto" syntax: "proto3"
message_type {name: "Bytes" field {name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES}}
message_type {name: "Floats" field {name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT}}
message_type {name: "Ints" field {name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64}}
message_type {
  name: "Feature"
  field {name: "bytes" number: 1 type_name: "Bytes"}
  field {name: "floats" number: 2 type_name: "Floats"}
  field {name: "ints" number: 3 type_name: "Ints"}
}
message_type {
  name: "Entry"
  field {name: "key" number: 1 type: TYPE_STRING}
  field {name: "value" number: 2 type_name: "Feature"}
}
message_type {
  name: "Features" field {name: "entries" number: 1 label: LABEL_REPEATED type_name: "Entry"}
}
message_type {name: "Example" field {name: "features" number: 1 type_name: "Features"}}
"""


def record_spans(stream: IO[bytes]) -> Iterator[tuple[int, int]]:
    """The start and size of each record, as far as the file is whole and its headers are sound."""
    place, end = 0, stream.seek(0, os.SEEK_END)
    while place + _HEADER.size <= end:
        stream.seek(place)
        size, checksum = _HEADER.unpack(header := stream.read(_HEADER.size))
        start, place = place + _HEADER.size, place + _HEADER.size + size + _CHECKSUM.size
        if checksum != _checksum(header[:8]) or place > end:
            return
        yield start, size


def read_example(stream: IO[bytes], span: tuple[int, int], label: str) -> dict[str, Sequence[Any]]:
    """Each feature's values in one flat list: bytes, floats or integers."""
    with reading(label):
        stream.seek(span[0])
        record = stream.read(span[1])
        if _CHECKSUM.unpack(stream.read(_CHECKSUM.size))[0] != _checksum(record):
            raise BadData(f"{label} is damaged: the record's checksum does not match. {RESTORE}")
        entries = _example_class().FromString(record).features.entries
    return {
        x.key: x.value.bytes.value or x.value.floats.value or x.value.ints.value for x in entries
    }


def _checksum(content: bytes) -> int:
    crc = google_crc32c.value(content)
    return (((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF


@cache
def _example_class() -> Any:
    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["Example"]
