import json
import re
import subprocess
import sys
from pathlib import Path

import cli_data
import keras
import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
BODIES = {
    title: json.loads(body)
    for title, body in re.findall(r"### (\w+)\n.*?```json\n(.*?)```", PAGE, re.DOTALL)
}
OUTPUTS = {
    task: set(re.findall(r"`(\w+)`", names))
    for task, names in re.findall(
        r"\| (\w+) \| (.*) \|", PAGE.split("| Outputs of")[1].split("\n\n")[0]
    )
}
CASES = {  # By run and by the page's heading: the outputs and the number of rows.
    ("pixels", "Images"): (OUTPUTS["classify"], 1),
    ("autoencoder", "Images"): (OUTPUTS["autoencode"], 1),
    ("digit_model", "Images"): (OUTPUTS["unsupervised"] - {"anomaly_reason"}, 1),
    ("plants", "Tables"): (OUTPUTS["classify"], 2),
    ("prices", "Tables"): (OUTPUTS["regress"], 2),
    ("plant_model", "Tables"): (OUTPUTS["unsupervised"], 2),
    ("digit_model", "Samples"): ({"samples", "means"}, 2),
    ("plant_model", "Samples"): ({"samples", "means"}, 2),
    ("plant_model", "Gaps"): ({"grosse", "fixed_acidity", "colour"}, 1),
    ("plant_model", "Completions"): ({"grosse", "fixed_acidity", "colour"}, 2),
    ("ratings", "Recommendations"): (OUTPUTS["recommend"], 2),
}
SIZES = (1, 7, 130)


@pytest.fixture(scope="module")
def served(shared, tmp_path_factory):
    """Gives each request's answer, and what `saved_model_cli` printed."""
    bodies = {(name, title): BODIES[title] for name, title in CASES}
    flat = np.reshape(BODIES["Images"]["instances"], (1, -1))
    bodies["autoencoder", "Images"] = {"instances": flat.tolist()}
    bodies |= {("pixels", n): {"instances": cli_data.pixels()[0][:n].tolist()} for n in SIZES}
    folder = tmp_path_factory.mktemp("served")
    requests = [(str(shared(name).exports / "1"), body) for (name, _), body in bodies.items()]
    (folder / "in.json").write_text(json.dumps(requests))
    command = [
        sys.executable,
        Path(__file__).with_name("plain_tensorflow.py"),
        "in.json",
        "out.json",
    ]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    answers = json.loads((folder / "out.json").read_text())
    return dict(zip(bodies, answers, strict=True)), result.stdout


def test_every_body_on_the_page_is_checked():
    assert {title for _, title in CASES} == BODIES.keys()


@pytest.mark.parametrize("case", CASES, ids="-".join)
def test_the_pages_requests_get_the_pages_outputs(served, case):
    outputs, rows = CASES[case]
    answer = served[0][case]
    assert {name: len(values) for name, values in answer.items()} == dict.fromkeys(outputs, rows)
    assert "NaN" not in json.dumps(answer)


def test_the_pages_requests_get_the_right_answers(served):
    answers = served[0]
    assert answers["pixels", "Images"]["label"] == [1]
    assert answers["plants", "Tables"]["label"] == ["moss", "fern"]
    assert answers["prices", "Tables"]["value"][0] == pytest.approx([210_300, 1.0515], rel=0.02)
    first, second = answers["ratings", "Recommendations"]["item_ids"]
    assert len(first) == 4
    assert not {"1", "3", "8"} & set(first) and "2" not in second


@pytest.mark.parametrize("size", SIZES)
def test_raw_pixels_get_the_keras_models_answers(served, shared, size):
    model = keras.saving.load_model(shared("pixels").folder / "model.keras")
    expected, answer = model(cli_data.pixels()[0][:size] / 255).numpy(), served[0]["pixels", size]
    np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-5)
    assert answer["label"] == np.array([1, 3, 7])[expected.argmax(axis=1)].tolist()


def test_saved_model_cli_shows_and_runs_every_export(served):
    answers, printed = served
    assert printed.count("signature_def['serving_default']:") == len({name for name, _ in CASES})
    assert printed.count("Result for output key") == sum(map(len, answers.values()))
