"""Users' files. `arrays` has the formats of data sets, and is imported only to read one."""

from irc.ir.files.plain import (
    PathLike,
    check_output,
    file_error,
    keep_copy,
    read_text,
    replacing,
    replacing_all,
)
from irc.ir.files.spilling import is_spilled, release, spill
from irc.ir.files.tensors import read_metadata, read_tensors, write_pair, write_tensors

__all__ = [
    "PathLike", "check_output", "file_error", "is_spilled", "keep_copy", "read_metadata",
    "read_tensors", "read_text", "release", "replacing", "replacing_all", "spill", "write_pair",
    "write_tensors",
]  # fmt: skip
