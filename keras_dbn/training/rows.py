"""A lazy view of rows that may not fit in memory."""

import dataclasses
import math
import mmap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.layers.containers import as_array

Transform = Callable[[tf.Tensor, noise.Key], tf.Tensor]

BLOCK_BYTES = 2**24  # About the most that streaming reads at a time.
MEMORY_BYTES = 2**30  # The most that is copied to the device whole.


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of an array, a memory map, a sparse matrix or a batched `tf.data.Dataset`.

    Attributes:
        source: Where the rows are.
        index: Which of them; None for all.
        transform: Applied to each batch inside the compiled step, so that data stays in its compact
            form until then. What it gives is trusted, and not checked.
        has_gaps: Whether the transform can give NaN.
    """

    source: Any
    index: np.ndarray | None = None
    transform: Transform | None = None
    has_gaps: bool = False

    @classmethod
    def of(cls, data: Any) -> "Rows":
        if isinstance(data, Rows):
            return data
        if isinstance(data, tf.data.Dataset):
            return cls(data)
        return cls(data.tocsr() if scipy.sparse.issparse(data) else as_array(data))

    def __len__(self) -> int:
        return self.source.shape[0] if self.index is None else len(self.index)

    @property
    def is_dataset(self) -> bool:
        return isinstance(self.source, tf.data.Dataset)

    @property
    def row_bytes(self) -> int:
        return max(1, math.prod(self.source.shape[1:]) * self.source.dtype.itemsize)

    @property
    def inference_batch_size(self) -> int:
        """A batch that is large enough to be quick, for work whose result does not depend on it."""
        return min(1024, max(32, BLOCK_BYTES // 16 // self.row_bytes))

    @property
    def on_disk(self) -> bool:
        return isinstance(self.source, np.memmap)

    @property
    def fits_on_device(self) -> bool:
        in_memory = isinstance(self.source, np.ndarray) and not self.on_disk
        return in_memory and len(self) * self.row_bytes <= MEMORY_BYTES

    def subset(self, rows: np.ndarray) -> "Rows":
        return dataclasses.replace(self, index=rows if self.index is None else self.index[rows])

    def then(self, transform: Transform, has_gaps: bool = False) -> "Rows":
        """Returns the same rows with one more transform."""
        first = self.transform
        both = transform if first is None else _InTurn(first, transform)
        return dataclasses.replace(self, transform=both, has_gaps=has_gaps)

    def read(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Returns the rows at the given positions, dense and not transformed."""
        values = self.source[rows if self.index is None else self.index[rows]]
        if scipy.sparse.issparse(values):
            return values.toarray()
        copy = True if self.on_disk and np.may_share_memory(values, self.source) else None
        values = np.array(values, values.dtype.newbyteorder("="), copy=copy)
        if self.on_disk:
            _release_pages(self.source)
        return values

    def transformed(self, values: Any) -> tf.Tensor:
        """Applies the transform outside training, with fixed noise."""
        values = tf.convert_to_tensor(values)
        return values if self.transform is None else self.transform(values, noise.key(0))

    def sample(self, count: int) -> tf.Tensor:
        """Returns up to `count` transformed rows: evenly spaced ones, or a data set's first."""
        if self.is_dataset:
            for first in self.source.rebatch(count):
                return self.transformed(tf.nest.flatten(first)[0])
            raise InputError("The data set is empty.")
        return self.transformed(self.raw_sample(count))

    def raw_sample(self, count: int) -> np.ndarray:
        """Returns up to `count` evenly spaced rows of an array, not transformed."""
        spaced = np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)
        # A few at a time, because each row of a memory map brings its neighbours in with it.
        parts = np.array_split(spaced, math.ceil(len(spaced) / 16) if self.on_disk else 1)
        return np.concatenate([self.read(part) for part in parts])

    def chunks(self) -> Iterator[tf.Tensor]:
        """Yields all the transformed rows of an array, a bounded number at a time."""
        return map(self.transformed, self.raw_chunks())

    def raw_chunks(self) -> Iterator[np.ndarray]:
        """Yields what `chunks` does, not transformed."""
        size = min(4096, max(1, BLOCK_BYTES // self.row_bytes))
        for start in range(0, len(self), size):
            yield self.read(slice(start, start + size))


@dataclasses.dataclass(frozen=True)
class _InTurn:
    """Two transforms. Unlike a closure it equals its twin, so a second fit compiles nothing."""

    first: Transform
    second: Transform

    def __call__(self, values: tf.Tensor, key: noise.Key) -> tf.Tensor:
        return self.second(self.first(values, key), key)


def _release_pages(array: np.memmap) -> None:
    """Hands pages that were read back to the file cache, so that the process does not grow."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    # A copy-on-write map would lose its changes.
    if isinstance(base, mmap.mmap) and array.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        base.madvise(mmap.MADV_DONTNEED)
