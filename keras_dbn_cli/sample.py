"""`keras-dbn sample`."""

import numpy as np
import pandas as pd
from PIL import Image

from keras_dbn import pictures
from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.pipeline.class_rows import class_rows
from keras_dbn.pipeline.completer import Completer
from keras_dbn.runs import tables
from keras_dbn_cli.exports import open_export, require_signature
from keras_dbn_cli.output_paths import checked_output

_LEAST_PIXELS = 512  # Smaller grids are enlarged.


def run(
    model: str,
    output: str | None,
    count: int,
    given: dict[str, str],
    steps: int | None,
    seed: int,
    means: bool | None,
) -> None:
    """Writes samples in the data's own values, or as a grid of images."""
    export, encoder = open_export(model)
    draws_classes = "sample_class" in export.signatures
    if not draws_classes:
        require_signature(export, "sample", "sample")
    if given and not draws_classes:
        require_signature(export, "sample_given", "draw rows with --given")
    shape = encoder.image_shape
    path = checked_output(output or ("samples.png" if shape else "samples.csv"), {"--model": model})
    suffix, allowed = path.suffix.lower(), (*[".png"] * bool(shape), ".npy", *tables.SUFFIXES)
    if suffix not in allowed:
        raise InputError(f"For this data, --output must end in one of {', '.join(allowed)}.")

    if means is None and not draws_classes:
        means = suffix == ".png" and not encoder.is_binary and not given
    completer = Completer(export.run, encoder, export.schema, steps)
    if draws_classes:
        samples = class_rows(completer, count, given, seed, means)
    # Only `sample_given` writes a table's columns in their own types, with any labels.
    elif given or (suffix in tables.SUFFIXES and "drawn" in export.schema and not means):
        samples = completer.new_rows(count, given, seed)
    else:
        samples = completer.samples(count, seed, "means" if means else "samples")

    path.parent.mkdir(parents=True, exist_ok=True)
    is_frame = isinstance(samples, pd.DataFrame)
    if suffix in tables.SUFFIXES:
        tables.write_table(samples if is_frame else encoder.to_frame(samples), path)
    else:
        with written_whole(path) as scratch, scratch.open("wb") as file:
            if shape and suffix == ".png":
                visible = np.asarray(encoder.encode(encoder.inputs(samples)))
                (images,) = pictures.unit_range(visible, shape=shape)
                _enlarged(pictures.tile(images)).save(file, "png")
            else:
                np.save(file, encoder.values(encoder.inputs(samples)) if is_frame else samples)
    print(f"Wrote {len(samples):,} samples to {path}.")


def _enlarged(grid: np.ndarray) -> Image.Image:
    factor = -(-_LEAST_PIXELS // max(grid.shape[:2]))
    grid = grid.repeat(factor, axis=0).repeat(factor, axis=1)
    return Image.fromarray(grid[..., 0] if grid.shape[-1] == 1 else grid)
