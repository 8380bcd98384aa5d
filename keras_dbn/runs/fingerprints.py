"""Telling whether data is the same as before."""

import hashlib
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.training import Rows


def fingerprint(*parts: Any) -> str:
    """Returns a digest of arrays, memory maps, sparse matrices and tables. None is left out."""
    digest = hashlib.sha256()
    for part in (part for part in parts if part is not None):
        digest.update(repr((part.shape, list(getattr(part, "columns", [])))).encode())
        if scipy.sparse.issparse(part):
            digest.update(fingerprint(part.data, part.indices, part.indptr).encode())
        elif isinstance(part, pd.DataFrame) or part.dtype.kind in "OUS":
            digest.update(pd.util.hash_pandas_object(pd.DataFrame(part)).to_numpy().tobytes())
        elif 0 not in part.shape:
            rows = part.rows if isinstance(part, Windows) else Rows(np.atleast_1d(part))
            for chunk in rows.raw_chunks():
                digest.update(np.ascontiguousarray(chunk).data)
    return digest.hexdigest()
