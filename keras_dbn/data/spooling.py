"""Builds an array from chunks: in memory if it is small, else in a temporary file."""

import math
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from keras_dbn.data.options import ReadOptions
from keras_dbn.errors import InputError

CHUNK_BYTES = 2**24


def gather(
    chunks: Iterable[np.ndarray], shape: tuple[int, ...], dtype: np.dtype, options: ReadOptions
) -> np.ndarray:
    """Returns the chunks' values, in order, as one array of this shape and type."""
    size = math.prod(shape) * dtype.itemsize
    pieces = (chunk.astype(dtype, copy=False).tobytes() for chunk in chunks)
    if not options.streams(size):
        content = bytearray()
        for piece in pieces:
            content += piece
        return np.frombuffer(content, dtype).reshape(shape)
    # Written, not assigned through the map, so that a full disk is an error and not a bus fault.
    with tempfile.TemporaryFile(buffering=0) as file:
        for piece in pieces:
            _write(file, piece, size)
        return np.memmap(file, dtype, mode="r", shape=shape)


def read_array(
    stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype, options: ReadOptions
) -> np.ndarray:
    """Returns the stream's next values in native byte order, or raises EOFError."""
    chunks = _chunks(stream, math.prod(shape), dtype)
    return gather(chunks, shape, dtype.newbyteorder("="), options)


def _chunks(stream: IO[bytes], count: int, dtype: np.dtype) -> Iterator[np.ndarray]:
    step = max(1, CHUNK_BYTES // dtype.itemsize)
    for start in range(0, count, step):
        wanted = min(step, count - start) * dtype.itemsize
        piece = stream.read(wanted)
        if len(piece) < wanted:
            found = start + len(piece) // dtype.itemsize
            raise EOFError(f"it ends after {found:,} of its {count:,} values")
        yield np.frombuffer(piece, dtype)


def _write(file: IO[bytes], piece: bytes, total: int) -> None:
    try:
        while piece:
            piece = piece[file.write(piece) :]
    except OSError as error:
        raise InputError(
            f"Streaming this data needs {total / 2**20:,.0f} MB in {tempfile.gettempdir()}: "
            f"{error.strerror}. Set TMPDIR to a folder with room."
        ) from error
