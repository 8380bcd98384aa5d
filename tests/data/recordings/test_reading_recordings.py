import mmap
import wave
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.io import wavfile

from keras_dbn.data import ReadOptions, load
from keras_dbn.data.recordings.cutting import default_hop
from keras_dbn.errors import InputError

A, B = np.random.default_rng(0).integers(-100, 100, (2, 100)) / 128
BOTH = np.stack([A, B], axis=1)
TIMES = np.arange(100) / 50


def save(name, content, rate=8000):
    (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".mat":
            scipy.io.savemat(path, content)
        case ".npy":
            np.save(path, content)
        case ".wav":
            wavfile.write(path, rate, content)
        case _:
            pd.DataFrame(content).to_csv(path, index=False)
    return name


def read(source, target=None, like=None, **options):
    usual = {} if like else {"window": 10, "hop": 10}
    return load(source, target=target, like=like, options=ReadOptions(**usual | options))


def joined(examples):
    return np.concatenate(np.asarray(examples.x))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("stream_above_mb", [1024, 0])
@pytest.mark.parametrize(
    ("name", "content", "channels", "rate"),
    [
        ("a.npy", BOTH, "0 1", None),
        ("a.npy", BOTH.T.astype(">f4"), "0 1", None),
        ("a.npy", np.c_[TIMES, BOTH], "1 2", None),
        ("a.wav", BOTH.astype("f4"), "0 1", 8000),
        ("a.wav", (BOTH * 2**15).astype("i2"), "0 1", 8000),
        ("a.wav", (BOTH * 128 + 128).astype("u1"), "0 1", 8000),
        ("a.mat", {"X9_FE": B, "X9_DE": A[:, None], "X9RPM": 1796, "by": "me"}, "DE FE", None),
        ("a.mat", {"ch1": A, "ch2": B, "gains": [1, 5, 2], "Fs": 12e3}, "ch1 ch2", 12000),
        ("a.mat", {"rig": {"g": BOTH, "sr": 500, "rate": 25}}, "rig.g.0 rig.g.1", 500),
        ("a.csv", {"Time (s)": TIMES, "x": A, "y": B, "rpm": 3, "by": "me"}, "x y", 50),
        ("a.csv", {"n": np.arange(100), "x": A, "y": B}, "x y", None),
        (
            "a.csv",
            {"at": pd.date_range("2024", periods=100, freq="2s"), "x": A, "y": B},
            "x y",
            0.5,
        ),
    ],
)
def test_every_form_gives_the_same_samples(name, content, channels, rate, stream_above_mb):
    examples = read(save(name, content), stream_above_mb=stream_above_mb)
    assert examples.x.shape == (10, 10, 2) and examples.x[:].dtype == "float32"
    np.testing.assert_array_equal(joined(examples), BOTH)
    assert examples.x.layout.channels == channels.split()
    assert examples.x.layout.rate == pytest.approx(rate)


@pytest.mark.parametrize("stream_above_mb", [1024, 0])
def test_a_wav_file_of_24_bits_has_the_same_full_scale(stream_above_mb):
    with wave.open("a.wav", "wb") as file:
        file.setparams((1, 3, 8000, 0, "NONE", ""))
        file.writeframes((A * 2**23).astype("<i4").view("u1").reshape(-1, 4)[:, :3].tobytes())
    np.testing.assert_array_equal(joined(read("a.wav", stream_above_mb=stream_above_mb))[:, 0], A)


def test_a_mat_file_of_version_7_3_is_read():
    with h5py.File("a.mat", "w") as file:
        file.update({"rig/g": BOTH.T, "fs": [[100.0]], "note": np.arange(99, dtype="u2")[:, None]})
        file["note"].attrs["MATLAB_class"] = np.bytes_("char")
    examples = read("a.mat")
    np.testing.assert_array_equal(joined(examples), BOTH)
    assert examples.x.layout.rate == 100


def test_a_damaged_wav_file_is_named():
    content = Path(save("a.wav", A.astype("f4"))).read_bytes()
    Path("a.wav").write_bytes(content[:-200])
    assert "a.wav ends before its header says, after 50 samples." in read("a.wav").notes
    for size in (0, 6, 12, 30, 38):
        Path("a.wav").write_bytes(content[:size])
        with pytest.raises(InputError, match=r"a\.wav cannot be read"):
            read("a.wav")


def test_windows_stay_within_their_files_and_have_their_folders_label():
    save("set/good/1.mat", {"X1_DE": A[:25], "X1_FE": B[:25], "X1_BA": B[:25]})
    save("set/worn/2.mat", {"X2_DE": A[50:64], "X2_FE": B[50:64]})
    Path("set/README.txt").write_text("Two bearings.")
    Path("set/good/._1.mat").write_text("")
    examples = read("set", hop=6)
    np.testing.assert_array_equal(examples.x, [BOTH[at : at + 10] for at in (0, 6, 12, 50)])
    assert examples.y.tolist() == ["good"] * 3 + ["worn"]
    assert examples.cells.values.tolist()[2:] == [["good/1.mat", 12], ["worn/2.mat", 0]]
    assert "lack them: 'BA'" in examples.notes[1] and "README.txt" in examples.notes[2]


def test_a_test_folder_is_read_as_the_training_folder_was():
    save("set/train/a/1.csv", {"x": A, "y": B})
    save("set/test/a/1.csv", {"z": A[:40], "Y": B[:40], "X": A[:40]})
    np.testing.assert_array_equal(joined(read("set").test), BOTH[:40])


def test_lone_signals_match_whatever_they_are_called():
    save("set/a/1.mat", {"pump": A})
    save("set/b/2.mat", {"fan": B})
    save("set/c/3.npy", A)
    np.testing.assert_array_equal(joined(read("set"))[:, 0], [*A, *B, *A])


@pytest.mark.parametrize(
    ("variable", "columns"),
    [("*de_time", [0]), ("X7_FE_time", [1]), (("FE_time", "DE*"), [1, 0]), ("*_time", [0, 1])],
)
def test_variable_picks_the_channels_in_its_order(variable, columns):
    save("a.mat", {"X7_DE_time": A, "X7_FE_time": B, "X7_slow": A[:50]})
    np.testing.assert_array_equal(joined(read("a.mat", variable=variable)), BOTH[:, columns])


def test_no_window_spans_a_change_of_a_lasting_label():
    examples = read(save("a.csv", {"x": A, "is": ["up"] * 25 + ["off"] * 5 + ["down"] * 70}), "is")
    assert examples.cells["start"].tolist() == [0, 10, *range(30, 100, 10)]
    assert examples.y.tolist() == ["up"] * 2 + ["down"] * 7
    assert examples.x[2][0, 0] == A[30]


def test_a_moving_target_is_taken_at_the_windows_last_sample():
    examples = read(save("a.csv", {"x": A, "wear": B}), "wear")
    np.testing.assert_array_equal(examples.y, B[9::10])
    assert examples.x.layout.channels == ["x"]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.npy": A, "b.npy": A[:7]}, {}, r"b\.npy has 7 samples.*shorter than the window of 10"),
        ({"a.wav": A[:0]}, {}, r"a\.wav has 0 samples"),
        ({"a.mat": {"x": A, "y": B[:50]}}, {}, "x has 100, y has 50. Give `variable`"),
        ({"a.mat": {"x": A}}, {"variable": "z*"}, r"'z\*', which matches no signal.*has 'x'"),
        ({"a.mat": {"x": A, "y": B}, "b.mat": {"u": A, "v": B}}, {}, "has 'x', 'y' and .*'u', 'v'"),
        (
            {"a.mat": {"x": A, "y": B}, "b.mat": {"x": A, "v": B}},
            {"variable": "?"},
            "same channels",
        ),
        ({"a.wav": A, "b.wav": BOTH}, {}, r"a\.wav has 1 channel and .*b\.wav has 2 channels"),
        ({"a.wav": A, "b.mat": {"x": A, "fs": 4000}}, {}, r"has 8,000 and .*b\.mat has 4,000"),
        ({"a.csv": {"t": TIMES, "x": A}, "b.csv": {"t": 2 * TIMES, "x": A}}, {}, "50 and .* 25"),
        ({"a.npy": np.zeros((5, 10, 2))}, {}, "windows already"),
        ({"a.npy": np.r_[A, np.inf]}, {}, "sample 100 of '0' is infinite"),
        ({"a.mat": {"x": A + 1j}}, {}, "holds no signal"),
        ({"a.csv": {"x y": ["1.5 2.5"] * 20}}, {}, "no column of numbers.*`delimiter`"),
        ({"a.npy": A}, {"target": "x"}, "is not a table"),
        ({"a.wav": A}, {"window": None, "hop": None}, "For recordings, give `window`"),
        ({"a.wav": A}, {"window": None}, "need `window`"),
        ({"a.wav": A}, {"hop": 0}, "`hop` must be a whole number from 1"),
    ],
)
def test_what_cannot_be_cut_is_refused(files, options, message):
    for name, content in files.items():
        save(f"set/{name}", content)
    with pytest.raises(InputError, match=message):
        read("set", **options)


def test_later_recordings_are_read_by_trainings_layout():
    first = save("1.mat", {"X1_DE": A, "X1_FE": B, "fs": 8000})
    like = read(first, variable=("X1_FE", "X1_DE")).x.layout
    later = [
        save("2.mat", {"X2_BA": A, "X2_DE": A, "X2_FE": B}),
        save("3.csv", {"de": A, "fe": B}),
        save("4.wav", BOTH[:, ::-1]),
        save("5.npy", BOTH[:, ::-1].reshape(10, 10, 2)),
    ]
    for name in later:
        np.testing.assert_array_equal(joined(read(name, like=like)), BOTH[:, ::-1])
    renamed = save("6.csv", {"p": A, "q": B})
    assert read(renamed, like=like, variable=("q", "p"), hop=90).x[1][0].tolist() == [B[90], A[90]]
    refused = {
        renamed: r"takes 2 channels \('FE', 'DE'\), but 6\.csv has 'p', 'q'",
        save("7.wav", A): r"7\.wav has 1 channel",
        save("8.wav", BOTH, rate=16000): r"trained on 8,000 and 8\.wav has 16,000",
    }
    for name, message in refused.items():
        with pytest.raises(InputError, match=message):
            read(name, like=like)


def test_a_model_of_one_channel_takes_no_stereo_file():
    like = read(save("a.wav", A)).x.layout
    with pytest.raises(InputError, match="takes 1 channel, but"):
        read(save("b.wav", BOTH), like=like)


@pytest.mark.parametrize(("length", "hop"), [(2000, 32), (601_024, 100), (10**9, 1024)])
def test_only_a_small_data_set_has_overlapping_windows(length, hop):
    assert default_hop(np.array([length]), 1024) == hop


def test_overlapping_windows_share_their_samples_on_disk():
    signal = np.random.default_rng(0).normal(size=200_000).astype("f4")
    x = read(save("a.npy", signal), window=100_000, hop=1, stream_above_mb=0).x  # 40 GB if copied.
    assert x.rows.on_disk and np.array_equal(x[np.array([77])].ravel(), signal[77:100_077])
    base = x.rows.source
    while isinstance(base, np.ndarray):
        base = base.base
    assert isinstance(base, mmap.mmap)
