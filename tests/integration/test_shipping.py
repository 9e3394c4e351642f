"""The commands that a vendor ships with."""

import csv
import hashlib
import json
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

import sonoedge
from sonoedge import Bundle, BundleError
from sonoedge.batch import Job, predict_all, table_patients


@pytest.fixture
def signed(scans, run, with_locator):
    assert not run("keygen -o lab").error
    assert not run("sign --key lab.key -o signed.sono", with_locator).error
    Path("cases.csv").write_text(
        "patient,image,view,roi,ggt,sex\n1,dark.png,gallbladder,full,,\n1,dark.png,cord,full,,\n"
    )
    return hashlib.sha256(Path("signed.sono").read_bytes()).hexdigest()


@pytest.mark.parametrize(
    "line",
    [
        *("inspect", "unpack -o folder", "sbom", "trim --format onnx -o new.sono", "sign --key lab.key -o new.sono"),
        *("predict cases.csv --model", "benchmark --rounds 1 --model", "calibrate cases.csv -o new.sono --model"),
        "evaluate cases.csv --model",
    ],
)
def test_each_command_refuses_a_bundle_that_is_not_trusted(signed, run, with_locator, line):
    assert "nobody signed it" in run(line, with_locator, "--trusted-key", "lab.pub").error
    assert f"not {signed}" in run(line, with_locator, "--sha256", signed).error
    assert not any(Path(name).exists() for name in ("new.sono", "folder"))


def test_a_batch_of_a_trusted_bundle_names_it_in_every_row(signed, run):
    with Path("cases.csv").open("a") as file:
        file.write("2,absent.png,gallbladder,full,,\n2,dark.png,cord,full,,\n")
    done = run(f"predict cases.csv --model signed.sono --trusted-key lab.pub --sha256 {signed} --workers 1")
    rows = [
        [row[name] for name in ("sdk", "model", "sha256", "backend")] for row in csv.DictReader(done.out.splitlines())
    ]
    assert rows == [[sonoedge.__version__, "two-views", signed, "onnx"]] * 2
    assert "absent.png" in done.error
    assert sonoedge.fingerprints("lab.pub")[0] in run("inspect signed.sono").out


def test_a_worker_holds_its_model_to_the_same_trust(signed, with_locator, model):
    patients = table_patients(Path("cases.csv"), model.manifest)
    assert Job(Path("signed.sono"), trusted_keys=["lab.pub"])(patients[0]).result
    with pytest.raises(BundleError, match="nobody signed it"):
        list(predict_all(patients, Job(with_locator, trusted_keys=["lab.pub"]), workers=1))
    with pytest.raises(BundleError, match="its SHA-256 is"):
        Job(with_locator, sha256=signed)(patients[0])


def test_no_slip_overwrites_a_key_or_the_whole_bundle(signed, run):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "never replaced" in run("keygen -o lab.key").error
    assert "ends in .sono" in run("sign signed.sono --key lab.key -o lab.key").error
    assert "ends in .json" in run("sbom -o lab.key").error
    assert "would be lost" in run("trim signed.sono --format onnx -o signed.sono").error
    assert "has no tflite graph" in run("trim signed.sono --format tflite -o new.sono").error
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_trimming_keeps_the_organ_locator_and_the_signature(signed, run):
    assert not run("trim signed.sono --format onnx -o small.sono").error
    assert Bundle.read("small.sono", trusted_keys="lab.pub").locators == Bundle.read("signed.sono").locators != {}


def test_the_bill_of_materials_lists_the_model_and_what_the_sdk_runs_on(signed, run):
    assert not run("sbom signed.sono -o bom.json").error
    bom = json.loads(Path("bom.json").read_bytes())
    parts = {part["bom-ref"]: part for part in (bom["metadata"]["component"], *bom["components"])}
    assert parts["sonoedge"]["version"] == sonoedge.__version__
    assert parts["sonoedge:model"]["hashes"] == [{"alg": "SHA-256", "content": signed}]
    assert {"model.onnx", "organ.onnx"} <= {file["name"] for file in parts["sonoedge:model"]["components"]}
    for name in ("numpy", "pillow", "onnxruntime", "pygments", "pydicom"):  # Rich needs Pygments
        assert (parts[name]["purl"], bool(parts[name]["licenses"])) == (f"pkg:pypi/{name}@{version(name)}", True)
    assert {name for entry in bom["dependencies"] for name in (entry["ref"], *entry["dependsOn"])} == set(parts)
    assert not {"torch", "kivy"} & set(parts)
    assert ("pkg:pypi/kivy@" in run("sbom --extra app").out) == bool(find_spec("kivy"))  # only what is installed
    assert "no extra 'ap'" in run("sbom --extra ap").error
