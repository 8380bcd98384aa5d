import numpy as np
import PIL.Image
import pytest

from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError


def paint(path, colour, size=(6, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("L" if isinstance(colour, int) else "RGB", size, colour).save(path)


def test_subfolders_are_classes_and_hidden_files_are_passed_over(tmp_path):
    paint(tmp_path / "cat/1.png", 10)
    paint(tmp_path / "cat/more/2.bmp", 20, (12, 8))
    paint(tmp_path / "dog/1.PNG", 30)
    paint(tmp_path / "dog/2.tiff", 30)
    paint(tmp_path / "loose.png", 40)
    paint(tmp_path / ".cache/1.png", 50)
    (tmp_path / "cat/._1.png").write_bytes(b"resource fork")
    found = load(tmp_path)
    assert (found.x.shape, found.x.dtype) == ((4, 4, 6, 1), np.uint8)
    assert set(zip(found.cells["file"], found.y, found.x[:, 0, 0, 0], strict=True)) == {
        ("cat/1.png", "cat", 10),
        ("cat/more/2.bmp", "cat", 20),
        ("dog/1.PNG", "dog", 30),
        ("loose.png", None, 40),
    }
    assert "2.tiff" in found.notes[-1]


def test_a_flat_folder_has_no_labels_and_large_images_are_scaled_down(tmp_path, monkeypatch):
    paint(tmp_path / "a.png", (255, 0, 9), (256, 128))
    monkeypatch.chdir(tmp_path)
    found = load(".", options=ReadOptions(stream_above_mb=0))
    assert (found.x.shape, found.x[0, 0, 0].tolist()) == ((1, 32, 64, 3), [255, 0, 9])
    assert found.y is None
    assert isinstance(found.x, np.memmap)


def test_train_and_test_folders_are_splits(tmp_path):
    paint(tmp_path / "train/cat/1.png", 10)
    paint(tmp_path / "test/dog/1.png", (9, 9, 9), (9, 9))
    found = load(tmp_path)
    assert (found.y.tolist(), found.test.y.tolist()) == (["cat"], ["dog"])
    assert found.test.x.shape == (1, 4, 6, 1)


@pytest.mark.parametrize("suffix", ["bmp", "gif", "jpg", "png"])
@pytest.mark.parametrize(("mode", "channels"), [("grayscale", 1), ("rgb", 3)])
def test_every_format_is_read_in_grey_and_in_colour(tmp_path, suffix, mode, channels):
    paint(tmp_path / f"a.{suffix}", (128, 128, 128))
    x = load(tmp_path, options=ReadOptions(image_size=(2, 3), color_mode=mode)).x
    assert x.shape == (1, 2, 3, channels)
    assert x[0, 0, 0, 0] == pytest.approx(128, abs=1)


def test_transparency_is_kept_if_asked_for(tmp_path):
    PIL.Image.new("RGBA", (1, 1), (1, 2, 3, 4)).save(tmp_path / "a.png")
    assert load(tmp_path, options=ReadOptions(color_mode="rgba")).x.tolist() == [[[[1, 2, 3, 4]]]]


@pytest.mark.parametrize("kept_bytes", [0, 45])
def test_a_damaged_image_is_named(tmp_path, kept_bytes):
    for name in "abc":
        paint(tmp_path / f"{name}.png", 10)
    (tmp_path / "b.png").write_bytes((tmp_path / "b.png").read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=r"b\.png cannot be read"):
        load(tmp_path)


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(InputError, match="has neither"):
        load(tmp_path)
