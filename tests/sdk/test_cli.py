import json

import numpy as np
import pytest
from PIL import Image

from sonoedge import SAMPLE
from sonoedge.cli.commands import SAMPLE_BOX

BOX = ",".join(map(str, SAMPLE_BOX))


def test_the_demo_prints_what_the_model_says_and_draws_a_heatmap(command, model, tmp_path):
    run = command("demo", cwd=tmp_path)
    result = model.predict(SAMPLE, SAMPLE_BOX)
    assert result.outcome == "confident"
    assert "generated phantom" in run.stdout
    assert result.outcome.capitalize() in run.stdout
    assert f"biliary atresia {result.probabilities['ba']:.1%}" in run.stdout
    picture = np.asarray(Image.open(tmp_path / "demo.png"), int)
    assert (picture[..., 0] - picture[..., 2] > 80).mean() > 0.005


def test_each_input_is_a_patient_unless_pooled(command, model):
    arguments = ["predict", SAMPLE, SAMPLE, "--roi", BOX, "--roi", "full", "--json"]
    apart = [json.loads(line) for line in command(*arguments).stdout.splitlines()]
    assert apart == [model.predict(SAMPLE, roi).to_dict() for roi in (SAMPLE_BOX, "full")]
    pooled = json.loads(command(*arguments, "--one-patient").stdout)
    assert pooled == model.predict([SAMPLE, SAMPLE], [SAMPLE_BOX, "full"]).to_dict()


def test_benchmark_times_each_stage_on_each_back_end(command):
    times = json.loads(command("benchmark", "--rounds", 1, "--json").stdout)
    assert list(times)[:2] == ["onnx", "tflite"]
    assert all(taken > 0 for stages in times.values() for taken in stages.values())
    *stages, whole, _ = times["onnx"].values()
    assert (len(stages), 0.5 * whole < sum(stages) <= whole) == (5, True)  # they are parts of one call
    lines = command("benchmark", SAMPLE, "--roi", "full", "--rounds", 1, "--backend", "tflite").stdout.splitlines()
    assert [line[:18].strip().lower() for line in lines[1:]] == list(times["tflite"])


def test_inspect_prints_the_card_or_the_manifest(command):
    assert "never been tested on full-resolution scans" in " ".join(command("inspect").stdout.split())
    assert json.loads(command("inspect", "--json").stdout)["views"]["gallbladder"]["width"] == 60


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict", SAMPLE], "needs a box"),
        (["predict", SAMPLE, "--roi", "1,2,3"], "x,y,width,height"),
        (["predict", "absent.png", "--roi", "full"], "absent.png"),
        (["predict", SAMPLE, "--roi", "full", "--picture", SAMPLE], "overwrite"),
        (["predict", SAMPLE, "--box", "full"], "--box"),
        (["benchmark", SAMPLE], "--roi"),
        (["benchmark", "--backend", "tpu"], "Choose from"),
        (["inspect", SAMPLE], "not a .sono bundle"),
    ],
)
def test_an_error_is_one_line(command, arguments, cause):
    run = command(*arguments)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1)
    assert cause in run.stderr
