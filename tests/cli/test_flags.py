import os
import subprocess
import sys
from pathlib import Path

import pytest
from cli_runs import BRIEF, call

from keras_dbn.data import ReadOptions
from keras_dbn_cli import flag_values, flags
from keras_dbn_cli.main import COMMANDS

ROOT = Path(__file__).parents[2]


def parsed(*words):
    values = flags.train_flags()
    values(["keras-dbn", *words])
    return values


def test_help_and_flag_errors_answer_without_tensorflow():
    program = """if True:
        import sys
        from keras_dbn_cli.main import COMMANDS, main
        assert [main([name, "--help"]) for name in COMMANDS] == [0] * len(COMMANDS)
        for flag in "--nonsense", "--dropout=1", "--image_size=0", "--stream_above_mb=-1":
            assert main(["train", flag]) == 2
        assert not {"tensorflow", "keras", "numpy"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT, capture_output=True)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_flag(name):
    text = call(name, "--help").out.replace("[no]", "")
    assert all(f"  --{flag}\n" in text for flag in [*COMMANDS[name].flags(), "flagfile"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Usage: keras-dbn COMMAND"),
        ("fit", "Usage: keras-dbn COMMAND"),
        ("train plants.csv", "Unexpected argument 'plants.csv'"),
        ("train --hiden_units=3", "Did you mean: hidden_units"),
        ("train --hidden_units=5,2.5", "--hidden_units must list whole numbers, not '5,2.5'"),
        ("train --hidden_units=5,0", "--hidden_units must be a whole number from 1, not 0"),
        ("train --hidden_units=", "--hidden_units needs at least one value"),
        ("train --finetune_rate=nan", "--finetune_rate must be a number above 0, not nan"),
        ("train --dropout=1", "--dropout must be a number from 0 and below 1"),
        ("train --task=cluster", "classify|regress"),
        ("train --sampler=pcd --sample_positive", "--sample_positive needs --sampler=cd"),
        ("train --label_smoothing=.1 --loss=squared_error", "--label_smoothing needs softmax"),
        ("train --margin=1 --output_activation=sigmoid", "--margin needs softmax"),
        ("train --image_size=8,8,3", "--image_size must be a height and a width"),
        ("train --run_dir=", "--run_dir=: it needs a path"),
        ("train --strategy=multi_worker", "needs the TF_CONFIG variable, and a --run_dir"),
        ("train --flagfile=absent.flags", "absent.flags"),
        ("predict --model=m --output=o.csv", "--input"),
        ("sample --model=m --count=0", "--count=0"),
    ],
)
def test_a_bad_flag_gets_one_message(words, message):
    result = call(*words.split())
    assert (result.status, result.out) == (2, "")
    assert message in result.err


@pytest.mark.parametrize(
    "flag", ['--target="a\nb"', "--group_column=a\rb", "--dataset=a\n--seed=1"]
)
def test_a_line_break_is_refused_before_it_can_reach_a_flagfile(flag):
    result = call("train", flag)
    assert result.status == 2
    assert "line break" in result.err


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/*.flags")), ids=lambda path: path.stem)
def test_later_flags_override_a_recipe(recipe):
    given = flag_values.for_training(parsed(f"--flagfile={recipe}", "--batch_size=7"))
    assert given["settings"].batch_size == 7


def test_awkward_values_survive_a_flagfile(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("my plants.csv").touch()
    words = ["--dataset=my plants.csv", '--target="a,b",Größe', "--delimiter= ", "--noheader"]
    first = parsed(*words, "--export_dir=~/out", "--nocentered", "--image_size=5", "--run_dir=a")
    typed = flag_values.defining_flags(first)
    assert typed["dataset"] == str(tmp_path / "my plants.csv")
    assert typed["export_dir"] == str(tmp_path / "out")
    Path("flags.txt").write_text("".join(f"--{name}={value}\n" for name, value in typed.items()))
    again = parsed("--flagfile=flags.txt")
    assert (again.target, again.centered, again.run_dir) == (["a,b", "Größe"], False, None)
    options = ReadOptions(**flag_values.for_training(again)["reading"])
    assert options == ReadOptions(delimiter=" ", header=False, image_size=(5, 5))
    assert flag_values.defining_flags(again) == typed


def test_train_py_uses_its_default_places_and_prints_no_chatter():
    variables = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    command = [sys.executable, ROOT / "train.py", *BRIEF.split()]
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    (folder,) = Path("runs/digits").iterdir()
    assert result.stdout.startswith("digits: --task=classify, on the ")
    assert f"Report:      {folder}/report.html\n" in result.stdout
    assert result.stdout.endswith("Export:      saved_models/digits/1\n")
    assert (folder / "report.html").exists()
