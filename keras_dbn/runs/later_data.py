"""Reading more data in the way that a model's training data was read."""

import dataclasses
from typing import Any

import numpy as np

from keras_dbn import data, pictures
from keras_dbn.columns import Column
from keras_dbn.data.options import CHANNELS
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.channel_scaling import WindowEncoder
from keras_dbn.encoding.table import TableEncoder


def read_like(
    source: str, encoder: Encoder, options: data.ReadOptions, targets: Any = None
) -> data.Examples:
    """Reads test or new rows. `targets` are the `Column`s of the labels that they have."""
    like = None
    if isinstance(encoder, TableEncoder):
        like = dict.fromkeys(encoder.header, Column("unused")) | encoder.columns | (targets or {})
    return read_for(encoder, source, options, list(targets or ()), like)


def read_for(
    encoder: Encoder, source: str, options: data.ReadOptions, target: Any, like: Any
) -> data.Examples:
    """Calls `data.load`, and gives any images the encoder's size, channels and shape."""
    if isinstance(encoder, WindowEncoder):
        like = encoder.layout
    elif shape := encoder.image_shape:
        modes = {channels: mode for mode, channels in CHANNELS.items()}
        options = dataclasses.replace(options, image_size=shape[:2], color_mode=modes[shape[2]])
    return _reshaped(data.load(source, target=target, options=options, like=like), encoder)


def _reshaped(examples: data.Examples, encoder: Encoder) -> data.Examples:
    """Grey images come flat, and with or without a channel axis. An array may stand for a table."""
    x, shape = examples.x, encoder.image_shape
    if shape and isinstance(x, np.ndarray) and pictures.image_shape_of(x.shape[1:]) == shape:
        (spec,) = encoder.input_specs.values()
        x = x.reshape(-1, *spec.shape[1:])
    elif examples.columns is None:
        x = encoder.read(x)
    return dataclasses.replace(
        examples, x=x, test=examples.test and _reshaped(examples.test, encoder)
    )
