import numpy as np
import PIL.ExifTags
import PIL.Image
import pytest
import tensorflow as tf

from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError

PICTURE = np.kron(np.uint8([[0, 255, 255], [0, 0, 255]]), np.ones((8, 8), np.uint8))
GREY = ReadOptions(color_mode="grayscale")


def paint(path, colour, size=(6, 4)):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.new("L" if isinstance(colour, int) else "RGB", size, colour).save(path)


def test_subfolders_are_classes_and_hidden_files_are_passed_over(tmp_path):
    paint(tmp_path / "cat/1.png", 10)
    paint(tmp_path / "cat/more/2.bmp", 20, (12, 8))
    paint(tmp_path / "dog/1.PNG", 30)
    paint(tmp_path / "dog/2.ppm", 30)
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
    assert "2.ppm" in found.notes[-1]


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


@pytest.mark.parametrize("suffix", ["bmp", "gif", "jpg", "png", "tif", "webp"])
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


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation, quarter_turns):
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = orientation
    turned = PIL.Image.fromarray(np.rot90(PICTURE, quarter_turns))
    turned.save(tmp_path / f"a.{suffix}", exif=exif, quality=100)
    np.testing.assert_allclose(load(tmp_path, options=GREY).x[0, ..., 0], PICTURE, atol=3)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("one_bit.bmp", PICTURE > 0),
        ("one_bit.png", PICTURE > 0),
        ("eight_bits_of_16.png", PICTURE.astype(np.uint16)),
        ("twelve_bits.png", PICTURE * np.uint16(16)),
        ("sixteen_bits.png", PICTURE * np.uint16(257)),
        ("big_endian.tif", (PICTURE * np.uint16(257)).astype(">u2")),
        ("black_ink.png", np.dstack([0 * PICTURE] * 3 + [255 - PICTURE])),
        ("grey_ink.png", np.dstack([0 * PICTURE, 255 - PICTURE])),
        ("white_ink.png", np.dstack([np.full_like(PICTURE, 255)] * 3 + [PICTURE])),
    ],
)
def test_every_depth_and_transparency_shows_the_same_picture(tmp_path, name, pixels):
    PIL.Image.fromarray(pixels).save(tmp_path / name)
    np.testing.assert_array_equal(load(tmp_path, options=GREY).x[0, ..., 0], PICTURE)


@pytest.mark.parametrize("suffix", ["bmp", "gif", "png"])
def test_a_palette_gives_its_colours(tmp_path, suffix):
    image = PIL.Image.fromarray(PICTURE // 255)
    image.putpalette([200, 0, 0, 0, 0, 90])
    image.save(tmp_path / f"a.{suffix}")
    assert load(tmp_path).x[0, 0, [0, -1]].tolist() == [[200, 0, 0], [0, 0, 90]]


def test_a_dark_16_bit_image_stays_darker_than_a_bright_one(tmp_path):
    for name, value in (("train", 1024), ("test", 65535)):
        (tmp_path / name).mkdir()
        PIL.Image.fromarray(np.uint16([[value]])).save(tmp_path / name / "a.png")
    found = load(tmp_path)
    assert (found.x.item(), found.test.x.item()) == (4, 255)
    assert "65,535 is white" in found.notes[0]


@pytest.mark.parametrize("size", [(7, 5), (40, 33)])
def test_resizing_averages_by_area(tmp_path, size):
    pixels = np.random.default_rng(0).integers(0, 256, (23, 17, 3), np.uint8)
    PIL.Image.fromarray(pixels).save(tmp_path / "a.png")
    found = load(tmp_path, options=ReadOptions(image_size=size))
    np.testing.assert_array_equal(found.x[0], np.rint(tf.image.resize(pixels, size, "area")))


def test_an_image_of_floats_is_refused(tmp_path):
    PIL.Image.fromarray(np.float32(PICTURE)).save(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"a\.tif holds signed or 32-bit"):
        load(tmp_path)


def test_a_file_with_too_many_pixels_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    paint(tmp_path / "a.png", 10)
    with pytest.raises(InputError, match=r"a\.png is too large.*24 pixels"):
        load(tmp_path)


def test_too_large_a_size_names_its_flag_and_the_limit():
    with pytest.raises(InputError, match=r"`image_size` needs 400,000,000 pixels.*4,194,304"):
        ReadOptions(image_size=(20_000, 20_000))
