import numpy as np
import pytest
import tensorflow_datasets as tfds

from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError


class TinySquares(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    side = 4

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=(self.side, self.side, 1)),
            "label": tfds.features.ClassLabel(names=["dark", "dim", "pale"]),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
        )

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples(6), "validation": self._generate_examples(2)}

    def _generate_examples(self, count):
        for key in range(count):
            side = self.side or key + 2
            yield key, {"image": np.full((side, side, 1), key % 3 * 50, np.uint8), "label": key % 3}


class TinyUneven(TinySquares):
    side = None


class TinyOffline(TinySquares):
    def _split_generators(self, dl_manager):
        raise ConnectionError("no route")


@pytest.fixture(autouse=True)
def data_dir(tmp_path_factory, monkeypatch):
    # TFDS reads TFDS_DATA_DIR only as it is imported.
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", tmp_path_factory.getbasetemp() / "tfds")


@pytest.mark.parametrize("limit", [0, 1024])
def test_images_keep_their_labels_and_validation_stands_in_for_test(limit):
    found = load("tiny_squares", options=ReadOptions(stream_above_mb=limit))
    assert (found.x.shape, found.x.dtype, len(found.test.x)) == ((6, 4, 4, 1), np.uint8, 2)
    assert found.x[:, 0, 0, 0].tolist() == (50 * found.y).tolist()
    assert isinstance(found.x, np.memmap) == (limit == 0)


def test_images_of_many_sizes_need_a_size():
    with pytest.raises(InputError, match="`image_size`"):
        load("tiny_uneven")
    found = load("tiny_uneven", options=ReadOptions(image_size=(3, 5), color_mode="rgb"))
    assert found.x.shape == (6, 3, 5, 3)
    assert found.x[:, 2, 4, 2].tolist() == (50 * found.y).tolist()


def test_a_failed_download_gives_its_cause():
    with pytest.raises(InputError, match=r"(?s)no route.*internet"):
        load("tiny_offline")


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean fashion_mnist"):
        load("fashon_mnist")
