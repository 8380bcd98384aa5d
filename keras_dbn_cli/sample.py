"""`keras-dbn sample`."""

import numpy as np
from PIL import Image

from keras_dbn import pictures
from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.runs import tables
from keras_dbn_cli.exports import open_export
from keras_dbn_cli.output_paths import checked_output

_BATCH = 4096
_LEAST_PIXELS = 512  # Smaller grids are enlarged.


def run(
    model: str, output: str | None, count: int, steps: int, seed: int, means: bool | None
) -> None:
    """Writes samples in the data's own values, or as a grid of images."""
    export, encoder = open_export(model)
    if "sample" not in export.signatures:
        raise InputError(
            f"{export.path} was trained with --task={export.schema['task']}, and cannot sample. "
            "Train with --task=unsupervised."
        )
    shape = encoder.image_shape
    path = checked_output(output or ("samples.png" if shape else "samples.csv"), {"--model": model})
    suffix, allowed = path.suffix.lower(), (*[".png"] * bool(shape), ".npy", *tables.SUFFIXES)
    if suffix not in allowed:
        raise InputError(f"For this data, --output must end in one of {', '.join(allowed)}.")
    path.parent.mkdir(parents=True, exist_ok=True)

    if means is None:
        means = suffix == ".png" and not encoder.is_binary
    batches = []
    for number, start in enumerate(range(0, count, _BATCH)):
        inputs = {
            "count": min(_BATCH, count - start),
            "steps": steps,
            "seed": seed + number * 2**33,
        }
        batches.append(export.run("sample", inputs)["means" if means else "samples"])
    samples = np.concatenate(batches)

    if suffix in tables.SUFFIXES:
        tables.write_table(encoder.to_frame(samples), path)
    else:
        with written_whole(path) as scratch, scratch.open("wb") as file:
            if shape and suffix == ".png":
                visible = np.asarray(encoder.encode(encoder.inputs(samples)))
                (images,) = pictures.unit_range(visible, shape=shape)
                _enlarged(pictures.tile(images)).save(file, "png")
            else:
                np.save(file, samples)
    print(f"Wrote {len(samples):,} samples to {path}.")


def _enlarged(grid: np.ndarray) -> Image.Image:
    factor = -(-_LEAST_PIXELS // max(grid.shape[:2]))
    grid = grid.repeat(factor, axis=0).repeat(factor, axis=1)
    return Image.fromarray(grid[..., 0] if grid.shape[-1] == 1 else grid)
