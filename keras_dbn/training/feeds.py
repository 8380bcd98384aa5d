"""Cutting data into blocks of batches, each of which is one call to the compiled loop."""

import abc
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.training.rows import BLOCK_BYTES, Rows

PADDING = -1  # In `Block.order`, a place that holds no row.
_BLOCK_ROWS = 8192  # Few enough for progress and Ctrl-C to stay prompt.
_RUN_ROWS = 128  # A memory map is shuffled in runs of rows, and then within each block.

Inspect = Callable[[np.ndarray], bool]  # Refuses bad inputs, and says whether they have gaps.


class Block(NamedTuple):
    """Some batches."""

    data: Any  # (x, y, sample_weight), each a structure of tensors or None.
    order: np.ndarray  # (most steps, batch size): the rows of `data` in each batch.
    length: int  # The number of places in `order`, from the start, that hold a row.
    has_gaps: bool

    def split(self, steps: int) -> Iterator["Block"]:
        """Yields the same batches, `steps` at a time, in blocks of this one's shape."""
        size = steps * self.order.shape[1]
        for start in range(0, self.length, size):
            order = np.roll(self.order, -start)
            yield self._replace(order=order, length=min(size, self.length - start))


class Feed(abc.ABC):
    """The blocks of each epoch."""

    batch_size: int
    steps: int | None  # In an epoch, if that is known.
    columns: list[Rows]  # With the transform of each leaf of (x, y, sample_weight), or just x's.

    def __init__(self, inspect: Inspect | None, block_steps: int | None) -> None:
        self._inspect, self._block_steps = inspect, block_steps

    @abc.abstractmethod
    def peek(self) -> Any:
        """Returns the first batch as (x, y, sample_weight), not transformed."""

    @abc.abstractmethod
    def blocks(self, epoch: int, shuffler: np.random.Generator | None) -> Iterator[Block]:
        """Yields one epoch's blocks."""

    def _rows_per_block(self, row_bytes: int | None) -> int:
        rows = _BLOCK_ROWS if row_bytes is None else min(_BLOCK_ROWS, BLOCK_BYTES // row_bytes)
        steps = self._block_steps or max(1, rows // self.batch_size)
        return min(steps, self.steps or steps) * self.batch_size

    def _tensors(self, data: Any) -> Any:
        """Converts as `Model.fit` does, but a transform gets float64 as it is."""
        narrow = self.columns[0].transform is None

        def convert(values: Any) -> tf.Tensor:
            if narrow and isinstance(values, np.ndarray) and values.dtype == "float64":
                values = values.astype(keras.config.floatx())
            return tf.convert_to_tensor(values)

        return map_present(convert, data)

    def _has_gaps(self, x: Any) -> bool:
        if self.columns[0].transform is not None:
            return self.columns[0].has_gaps
        return self._inspect is not None and self._inspect(np.asarray(x))

    def _block(self, data: Any, rows: np.ndarray, size: int, has_gaps: bool) -> Block:
        order = np.full(size, PADDING, "int32")
        order[: len(rows)] = rows
        return Block(data, order.reshape(-1, self.batch_size), len(rows), has_gaps)

    def _streamed_block(self, data: Any, size: int) -> Block:
        """Returns a block of all the rows in `data`, padded so that every block has one shape."""
        count = len(tf.nest.flatten(data)[0])
        has_gaps, data = self._has_gaps(data[0]), self._tensors(data)
        if count < size:
            data = map_present(lambda values: tf.gather(values, np.arange(size) % count), data)
        return self._block(data, np.arange(count), size, has_gaps)


class ArrayFeed(Feed):
    """Rows that can be read in any order. They stay on the device if they fit."""

    def __init__(
        self,
        data: Any,
        batch_size: int,
        steps: int | None,
        inspect: Inspect | None,
        block_steps: int | None,
    ) -> None:
        super().__init__(inspect, block_steps)
        self._data = data
        self._resident: Any = None  # All the rows as tensors, once they have been read.
        self._resident_has_gaps = False
        self.columns = [column for column in tf.nest.flatten(data) if column is not None]
        self._count = len(self.columns[0])
        self.batch_size = min(batch_size, self._count)
        self.steps = math.ceil(self._count / self.batch_size)
        if steps is not None and steps > self.steps:
            raise InputError(
                f"{steps} steps were asked for, but the data has {self.steps} batches."
            )
        self.steps = steps or self.steps

    def peek(self) -> Any:
        first = slice(0, self.batch_size)
        return self._tensors(map_present(lambda column: column.read(first), self._data))

    def blocks(self, epoch: int, shuffler: np.random.Generator | None) -> Iterator[Block]:
        order = self._order(epoch, shuffler)
        resident = all(column.fits_on_device for column in self.columns)
        if resident and self._resident is None:
            arrays = map_present(Rows.read, self._data)
            self._resident_has_gaps = self._has_gaps(arrays[0])
            self._resident = self._tensors(arrays)
        size = self._rows_per_block(None if resident else sum(c.row_bytes for c in self.columns))
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            if self._resident is not None:
                yield self._block(self._resident, rows, size, self._resident_has_gaps)
                continue
            if shuffler is not None:
                rows = np.sort(rows)
            block = self._streamed_block(
                map_present(lambda column, rows=rows: column.read(rows), self._data), size
            )
            if shuffler is not None:
                shuffler.shuffle(block.order.reshape(-1)[: block.length])
            yield block

    def _order(self, epoch: int, shuffler: np.random.Generator | None) -> np.ndarray:
        count = min(self._count, (self.steps or 0) * self.batch_size)
        if shuffler is None:
            return np.arange(epoch * count, (epoch + 1) * count) % self._count
        if not self.columns[0].on_disk:
            return shuffler.permutation(self._count)[:count]
        # Each block should still draw on many places in a file that is sorted by class.
        run = max(1, min(_RUN_ROWS, self._rows_per_block(self.columns[0].row_bytes) // 128))
        runs = shuffler.permutation(math.ceil(self._count / run)).astype("int64")
        order = (runs[:, None] * run + np.arange(run)).ravel()
        return order[order < self._count][:count]


class DatasetFeed(Feed):
    """A `tf.data.Dataset` in its own order, by default with the size of its first batch."""

    def __init__(
        self,
        rows: Rows,
        batch_size: int | None,
        steps: int | None,
        inspect: Inspect | None,
        block_steps: int | None,
        check_labels: Callable[[np.ndarray], None] | None = None,
    ) -> None:
        super().__init__(inspect, block_steps)
        self.columns, self._limit, self._check_labels = [rows], steps, check_labels
        first = next(iter(rows.source), None)
        if first is None:
            raise InputError("The data set is empty.")
        self._first, own_size = self._unpack(first), len(tf.nest.flatten(first)[0])
        self.batch_size = batch_size or own_size
        length = int(rows.source.cardinality())
        if length == tf.data.INFINITE_CARDINALITY and steps is None:
            raise InputError(
                "The data set never ends. Give `steps_per_epoch` or `validation_steps`."
            )
        if length == 1:  # Then all the rows are known, and a larger batch is cut down to them.
            self.batch_size = min(self.batch_size, own_size)
        self.steps = steps or (length if length > 0 and self.batch_size == own_size else None)
        batch_bytes = sum(np.asarray(part).nbytes for part in tf.nest.flatten(first))
        self._size = self._rows_per_block(max(1, batch_bytes // own_size))
        sizes = [self._size]
        if steps is not None:  # Blocks must end where epochs do.
            whole, rest = divmod(steps * self.batch_size, self._size)
            sizes = [self._size] * whole + [rest] * bool(rest)
        self._blocks_per_epoch = len(sizes) if steps else None
        self._dataset = rows.source.rebatch(sizes if len(sizes) > 1 else sizes[0]).prefetch(1)
        self._iterator: Iterator = iter(())

    def peek(self) -> Any:
        return self._first

    def blocks(self, epoch: int, shuffler: np.random.Generator | None) -> Iterator[Block]:
        # With a step limit, an epoch goes on where the last one ended, as in `Model.fit`.
        first = next(self._iterator, None) if epoch and self._limit else None
        if first is None:
            self._iterator = iter(self._dataset)
            if (first := next(self._iterator, None)) is None:
                raise InputError("The data set was empty on a second pass. It must be repeatable.")
        elements = itertools.chain([first], self._iterator)
        for element in itertools.islice(elements, self._blocks_per_epoch):
            yield self._streamed_block(self._unpack(element), self._size)

    def _unpack(self, element: Any) -> tuple:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(element)
        if self._check_labels is not None and tf.is_tensor(y):
            self._check_labels(np.asarray(y))
        # Labels mean nothing to an RBM, and may be words.
        return x, None if self._inspect else y, sample_weight


def map_present(function: Callable, structure: Any) -> Any:
    """Maps over the leaves that are not None."""
    return tf.nest.map_structure(lambda leaf: leaf if leaf is None else function(leaf), structure)
