import numpy as np
import pytest
from sklearn.datasets import load_digits


@pytest.fixture(scope="session")
def digits():
    """600 flat images in [0, 1], and their labels."""
    data = load_digits()
    return np.float32(data.data[:600] / 16), data.target[:600]
