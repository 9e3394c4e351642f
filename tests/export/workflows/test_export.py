import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import sonoedge
from sonoedge.bundle import Bundle
from sonoedge.decision import pool, softmax
from sonoedge_export import formats
from sonoedge_export.calibration.fit import calibrated
from sonoedge_export.data.cases import cases_of, in_split
from sonoedge_export.data.dataset import load_dataset
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.data.splits import assign_roles
from sonoedge_export.errors import CasesError, GateError
from sonoedge_export.gate.check import Distillation, Gate
from sonoedge_export.gate.repair import save_through_gate
from sonoedge_export.networks.ensemble import load_ensemble
from sonoedge_export.workflows.export import export_bundle

pytestmark = pytest.mark.usefixtures("perfect_camera", "no_wrong_input_check")


def dataset_of(recipe, split):
    return load_dataset(in_split(cases_of(recipe), split), CaseLoader.of_recipe(recipe))


def members(model, cases):
    return np.array([model.predict(case.image, case.roi).members for case in cases])


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_the_sdk_decides_as_pytorch_does_on_unseen_patients(exported, trained, backend):
    test = dataset_of(trained, "test")
    wanted = softmax(load_ensemble(trained).score(*test.feeds))
    assert np.abs(members(sonoedge.load(exported, backend), test.cases) - wanted).mean() < 0.01


def test_the_card_holds_what_evaluate_measures(exported, trained, command, tmp_path):
    run = command("evaluate", trained.data.cases, "--model", exported, "--json", "--report", tmp_path / "report.html")
    measured, card = json.loads(run.stdout), Bundle.read(exported).card
    assert (measured["split"], measured["patient"]["count"]) == ("test", 40)
    auc = "{value:.3f} ({low:.3f} to {high:.3f})".format(**measured["patient"]["metrics"]["auc"])
    page = (tmp_path / "report.html").read_text()
    assert auc in card
    assert auc in page
    assert "tiny &lt;b&gt;" in page
    assert r"tiny \<b\>" in card
    assert [source[:18] for source in re.findall(r'(?:src|href)="([^"]*)', page)] == ["data:image/svg+xml"] * 4


def test_a_compact_student_keeps_a_head_for_each_member(trained, tmp_path):
    test = dataset_of(trained, "test")
    bundle = export_bundle(trained, ["onnx"], "int8", compact=True, work=tmp_path).bundle
    given = members(sonoedge.Model(bundle), test.cases)[..., 1]
    wanted = softmax(load_ensemble(trained).score(*test.feeds))[..., 1]
    assert np.abs(given.mean(1) - wanted.mean(1)).mean() < 0.1
    departures = [(each - each.mean(1, keepdims=True)).ravel() for each in (given, wanted)]
    assert np.corrcoef(departures)[0, 1] > 0.3
    assert export_bundle(trained, ["onnx"], "int8", compact=True, work=tmp_path).bundle.graphs == bundle.graphs


def test_a_student_that_learnt_nothing_is_refused(trained, changed):
    with pytest.raises(GateError, match="student lost"):
        export_bundle(changed(trained, compact={"epochs": 1, "learning_rate": 1e-9}), ["onnx"], "int8", compact=True)


def test_a_network_that_int8_ruins_is_repaired(trained):
    ensemble = load_ensemble(trained)
    for member in ensemble.members:
        # The same answers, but one channel is now so large that it leaves the others no levels.
        norm, following = member.network[1], member.network[3]
        norm.weight[0] *= 200
        norm.bias[0] *= 200
        following.weight[:, 0] /= 200
        member.network[2] = torch.nn.LeakyReLU(0.0)  # a ReLU that equalising does not see through
    gate = Gate(ensemble, dataset_of(trained, "calibration"), trained)
    report = save_through_gate(
        gate, ["onnx", "tflite", "coreml"], "int8", dataset_of(trained, "train").take(range(64)).feeds
    )
    assert "layers compute in float" in report.conversion.repair
    assert [each.fidelity.drift < 0.01 for each in report.conversion.measures] == [True] * 3


def test_a_converter_that_succeeds_with_wrong_numbers_is_caught(trained, monkeypatch):
    convert = formats.convert

    def careless(name, graph, precision):
        with torch.no_grad():
            [weights for name, weights in graph.named_parameters() if ".network." in name][-1][0] += 1
        return convert(name, graph, precision)

    monkeypatch.setattr(formats, "convert", careless)
    with pytest.raises(GateError, match="onnx: drift"):
        export_bundle(trained, ["onnx"], "fp32")


@pytest.mark.parametrize(("factor", "failure"), [(0, "its heatmap is not PyTorch's"), (np.nan, "it gives NaN")])
def test_a_saved_graph_whose_heatmap_is_spoilt_is_caught(exported, trained, monkeypatch, factor, failure):
    run, ensemble = sonoedge.load(exported, "onnx").run, load_ensemble(trained)
    calibration = dataset_of(trained, "calibration")
    ensemble.fit_heatmaps(*calibration.feeds)
    monkeypatch.setattr(formats, "convert", lambda *_: b"")
    monkeypatch.setattr(
        formats, "start", lambda *_: lambda image: (given := run(image)) | {"heatmap": factor * given["heatmap"]}
    )
    with pytest.raises(GateError, match=f"gate failed. onnx: {failure}"):
        save_through_gate(Gate(ensemble, calibration, trained), ["onnx"], "fp32", None)


def test_a_students_gain_without_the_values_does_not_hide_its_loss_with_them():
    dataset = SimpleNamespace(image_only=np.array([False, True]))
    teachers, student = (
        SimpleNamespace(dataset=dataset, auc=lambda rows, aucs=aucs: np.array(aucs)[rows].mean())
        for aucs in ([0.95, 0.7], [0.9, 0.75])
    )
    assert Distillation.of(teachers, student) == Distillation(0.95, 0.9)


def test_a_refused_export_leaves_the_old_bundle(trained, changed, command, tmp_path):
    (tmp_path / "strict.toml").write_text(changed(trained, gate={"drift": 0.0}).to_toml(tmp_path))
    (tmp_path / "model.sono").write_bytes(b"old")
    run = command("export", "strict.toml", "-o", "model.sono", "--formats", "onnx", "--precision", "fp16", cwd=tmp_path)
    assert (run.returncode, "FAIL" in run.stdout) == (1, True)
    assert run.stderr.splitlines()[-1].startswith("error: Nothing was written")
    assert (tmp_path / "model.sono").read_bytes() == b"old"


def test_too_few_positives_give_no_confident_negatives(trained, changed):
    bundle = export_bundle(changed(trained, decision={"sensitivity": 0.97}), ["onnx"], "fp32").bundle
    assert bundle.manifest.calibration.clear_below == 0
    assert "needs 13 more calibration positives" in bundle.card


def test_fit_on_test_fits_on_both_splits_and_judges_each_patient_without_them(trained, changed, monkeypatch, capfd):
    fits, held_out = [], {case.patient for case in cases_of(trained) if case.split != "train"}

    def recorded(manifest, trials):
        fitted = calibrated(manifest, trials)
        fits.append(({case.patient for case in trials.given.dataset.cases}, fitted.calibration))
        return fitted

    monkeypatch.setattr("sonoedge_export.workflows.export.calibrated", recorded)
    monkeypatch.setattr("sonoedge_export.calibration.cross_fit.calibrated", recorded)
    report = export_bundle(changed(trained, decision={"fit_on_test": True}), ["onnx"], "fp32")
    assert "AUC" not in capfd.readouterr().out  # only the command prints results
    assert fits[0] == (held_out, report.bundle.manifest.calibration)
    assert "cross-fitted" in report.bundle.card

    scores, answers = report.evaluation.scores, report.evaluation.answers["patient"]
    assert len(answers.cases) > 0.95 * len(held_out)
    for case, given in zip(answers.cases, answers.probabilities, strict=True):
        logits = scores.logits[scores.usable & [each.patient == case.patient for each in scores.dataset.cases]]
        (without,) = (calibration for patients, calibration in fits if case.patient not in patients)
        assert given.tolist() == pytest.approx(pool(logits, without), rel=1e-9)
        assert given.tolist() != pytest.approx(pool(logits, fits[0][1]), rel=1e-9)


def test_export_must_be_told_who_was_held_out(trained, changed):
    unsplit = [replace(case, split="") for case in cases_of(trained)]
    with pytest.raises(CasesError, match="held_out = true"):
        assign_roles(unsplit, trained, quantizing=True, distilling=False)
    roles = assign_roles(unsplit, changed(trained, data={"held_out": True}), quantizing=True, distilling=False)
    learning, calibration = ({case.patient for case in cases} for cases in (roles.learning, roles.calibration))
    assert (len(learning), len(calibration), learning & calibration) == (56, 224, set())
