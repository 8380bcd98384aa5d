"""Answers requests with TensorFlow alone: `plain_tensorflow.py REQUESTS.json ANSWERS.json`.

A request is an export's path and a TensorFlow Serving body. Each goes through the signature, and
then through `saved_model_cli`, whose output is printed.
"""

import importlib.metadata
import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

sys.modules["keras_dbn"] = None  # Importing it now fails.


def feeds_of(body, specs):
    """Returns an array for each input, from the row or the column form of a body."""
    columns = body.get("inputs")
    if rows := body.get("instances"):
        is_named = isinstance(rows[0], dict)
        columns = {k: [row[k] for row in rows] for k in rows[0]} if is_named else {"inputs": rows}
    assert columns.keys() == specs.keys()
    kinds = {k: str if s.dtype == tf.string else s.dtype.as_numpy_dtype for k, s in specs.items()}
    return {key: np.array(values, kinds[key]) for key, values in columns.items()}


def saved_model_cli(*words):
    (script,) = importlib.metadata.entry_points(group="console_scripts", name="saved_model_cli")
    sys.argv = ["saved_model_cli", *words]
    try:
        script.load()()
    except SystemExit as end:
        assert not end.code


def main(requests_file, answers_file):
    requests, answers, runs = json.loads(Path(requests_file).read_text()), [], []
    exports = {path: tf.saved_model.load(path) for path in {path for path, _ in requests}}
    for number, (path, body) in enumerate(requests):
        name = body.get("signature_name", "serving_default")
        signature = exports[path].signatures[name]
        feeds = feeds_of(body, signature.structured_input_signature[1])
        outputs = signature(**{key: tf.constant(values) for key, values in feeds.items()})
        answers.append({key: tensor.numpy().tolist() for key, tensor in outputs.items()})
        np.savez(f"{number}.npz", **feeds)
        inputs = ";".join(f"{key}={number}.npz[{key}]" for key in feeds)
        runs.append([f"--dir={path}", f"--signature_def={name}", f"--inputs={inputs}"])
    Path(answers_file).write_text(json.dumps(answers, default=bytes.decode))
    for path in exports:
        saved_model_cli("show", f"--dir={path}", "--all")
    for words in runs:
        saved_model_cli("run", "--tag_set=serve", *words)


if __name__ == "__main__":
    main(*sys.argv[1:])
