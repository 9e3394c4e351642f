import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import sonoedge
from sonoedge.bundle import Bundle
from sonoedge.decision import Evidence, decide
from sonoedge.manifest import Calibration, Targets
from sonoedge.signing import make_keys
from sonoedge_export.calibration.fit import TEMPERATURE_RANGE
from sonoedge_export.commands import calibrate
from sonoedge_export.workflows.recalibrate import recalibrate

pytestmark = pytest.mark.usefixtures("perfect_camera")

ODDS = np.linspace(-9, 9, 181)


def site(count, shift=0.0, seed=0):
    """Patients whom the bundle gives log odds that are too high by `shift`."""
    random = np.random.default_rng(seed)
    odds = random.normal(-1, 2.5, count)
    return odds + shift, (random.random(count) < special.expit(odds)).astype(int)


def refitted(source, cases, prevalence=None):
    source = source if isinstance(source, Bundle) else Bundle.read(source)
    return recalibrate(source, cases, prevalence=prevalence).bundle


def decisions(bundle, image_only=False):
    logits = (np.array([[[0, odds]]]) for odds in ODDS)
    return [decide(bundle.manifest, Evidence(each, [each.copy], image_only)) for each in logits]


def cleared(bundle, image_only=False):
    return {row for row, each in enumerate(decisions(bundle, image_only)) if each.top == 0 and not each.codes}


def run(*arguments):
    calibrate.main(list(map(str, arguments)), standalone_mode=False)


def test_enough_positives_refit_everything_and_keep_the_target(bundle, table):
    odds, labels = site(400, shift=-3)
    before = Bundle.read(bundle())
    after = refitted(before, table(odds, labels))
    fitted = after.manifest.calibration
    assert np.diff(fitted.offsets) * fitted.temperature_single == pytest.approx(3, abs=0.4)
    missed = [(odds[labels == 1] <= ODDS[max(cleared(each))]).mean() for each in (before, after)]
    assert missed[0] > 0.2 > 0.03 >= missed[1]
    assert (after.manifest.version, fitted.inherited, after.graphs) == ("1+recalibrated-on-400", None, before.graphs)


def test_few_positives_never_clear_more_however_often_it_is_refitted(bundle, table):
    original = Bundle.read(bundle())
    once = refitted(original, table(*site(40, shift=3)))
    twice = refitted(once, table(*site(30, shift=4, seed=1)), prevalence=0.01)
    assert set() < cleared(twice) <= cleared(once) <= cleared(original)
    unguarded = replace(once.manifest, calibration=replace(once.manifest.calibration, inherited=None))
    assert cleared(replace(once, manifest=unguarded)) > cleared(original)
    assert (twice.manifest.calibration.max_uncertainty, twice.manifest.calibration.clear_below) == (0.8, 0.1)
    assert twice.manifest.version == "1+rescaled-on-40+rescaled-on-30"
    sections = [line for line in twice.card.splitlines() if line.startswith("## ")]
    assert sections == [
        "## Refitted for a new site",
        "## Refitted for a new site, before the refit",
        "## Measurements, before the refit",
    ]
    assert "Only temperature and offset were refitted, on 30 patients" in twice.card
    assert "measured elsewhere" in twice.card


def test_positives_that_are_still_cleared_are_counted_on_the_card(bundle, table):
    odds = np.array([*np.linspace(-9, -2, 30), -8, 1, 2])
    assert "still clears 1 of 3" in refitted(bundle(), table(odds, [0] * 30 + [1] * 3)).card


def test_a_prevalence_moves_the_odds_by_bayes_rule(bundle, table):
    odds, labels = site(60)
    path, cases = bundle(), table(odds, labels)
    plain, rare = (decisions(refitted(path, cases, share))[90].probabilities[1] for share in (None, 0.05))
    assert special.logit(rare) - special.logit(plain) == pytest.approx(
        special.logit(0.05) - special.logit(labels.mean())
    )


@pytest.mark.parametrize(("known", "refits"), [(40, True), (0, False)])
def test_each_calibration_of_an_image_only_bundle_has_its_own_patients(bundle, table, known, refits):
    odds, labels = site(120, shift=2)
    before = Bundle.read(bundle(values={"marker": 1}, optional=True))
    after = refitted(before, table(odds, labels, marker=[1] * known + [""] * (120 - known)))
    assert (after.manifest.calibration != before.manifest.calibration) == refits
    assert cleared(after) <= cleared(before)
    assert "From the images alone: Temperature, offset and thresholds were refitted on 120" in after.card
    assert ("refitted, on 40 patients" if refits else "Nothing was refitted") in after.card


@pytest.mark.parametrize("temperature", [0.05, 1, 20])
@pytest.mark.parametrize("odds", [[-1, 1], [-4, -3, -2, -1, 1, 2, 3, 4], [-9, -3, 2, -1, 1, -2, 3, 9]])
def test_a_tiny_table_is_never_worse_than_no_calibration(bundle, table, odds, temperature):
    labels = np.arange(len(odds)) >= len(odds) / 2
    start = Calibration(temperature, [1.0, -1.0], 0.5, 0.1)
    path = bundle(calibration=start, targets=Targets(sensitivity=0.5))
    fitted = refitted(path, table(odds, labels.astype(int))).manifest.calibration
    given = np.array(odds) / fitted.temperature_single + np.diff(fitted.offsets)
    ours, plain = (special.log_expit(np.where(labels, 1, -1) * each).sum() for each in (given, odds))
    assert ours >= plain - 1e-6
    assert TEMPERATURE_RANGE[0] <= fitted.temperature_single <= TEMPERATURE_RANGE[1]
    assert (fitted.max_uncertainty, fitted.inherited) == (0.5, start)


@pytest.mark.parametrize(
    ("labels", "columns", "options", "message"),
    [
        ([1] * 4 + [0] * 4, {}, [], "no better than chance"),
        ([0] * 8, {}, [], "labelled 'ill'"),
        ([0, 1] * 4, {"split": ["test"] * 8}, [], "no calibration split"),
        ([0, 1] * 4, {"split": ["train"] * 8}, [], "no calibration split"),
        ([0, 1] * 4, {}, ["--prevalence", "5"], "such as 0.05 or 5%"),
        ([0, 1] * 4, {}, ["--prevalence", "nan"], "such as 0.05 or 5%"),
    ],
)
def test_what_cannot_be_fitted_is_refused(bundle, table, tmp_path, labels, columns, options, message):
    with pytest.raises(sonoedge.Error, match=message):
        run(table(range(-4, 4), labels, **columns), "--model", bundle(), "-o", tmp_path / "site.sono", *options)
    assert not (tmp_path / "site.sono").exists()


def test_only_the_calibration_split_is_used_unless_asked(bundle, table, tmp_path):
    cases = table(*site(60), split=["train"] * 10 + ["calibration"] * 30 + ["test"] * 20)
    line = cases, "--model", bundle(), "-o", tmp_path / "site.sono"
    run(*line, "--prevalence", "2,5 %")
    assert sonoedge.load(line[-1]).manifest.version == "1+rescaled-on-30"
    assert "ill of 2.5%" in Bundle.read(line[-1]).card
    run(*line, "--split", "Test")
    assert "can no longer test this bundle" in Bundle.read(line[-1]).card


def test_a_patient_with_two_labels_counts_once(bundle, table, tmp_path):
    cases = table([-2, 2, -1, 1], [0, 1, 0, 1], patient=list("aabc"))
    run(cases, "--model", bundle(), "-o", tmp_path / "site.sono", "--labels-per-image")
    assert Bundle.read(tmp_path / "site.sono").manifest.version == "1+rescaled-on-3"


def test_it_never_overwrites_its_input(bundle, table, tmp_path):
    path, link = bundle(), tmp_path / "link.sono"
    link.symlink_to(path)
    with pytest.raises(sonoedge.Error, match="Name a new file"):
        run(table(*site(20)), "--model", link, "-o", path)


def test_it_runs_without_the_heavy_libraries(bundle, table, tmp_path):
    line = "calibrate", table(*site(20)), "--model", bundle(), "-o", tmp_path / "site.sono"
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "sonoedge", *line], capture_output=True, text=True)
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert imported & {"scipy", "torch", "jinja2", "sklearn", "onnx"} == {"scipy"}
    assert sonoedge.load(line[-1]).manifest.calibration.inherited


def test_recalibrating_drops_the_signature_and_says_so(bundle, table, tmp_path):
    make_keys(tmp_path / "lab.key", tmp_path / "lab.pub")
    report = recalibrate(Bundle.read(bundle()).signed(tmp_path / "lab.key"), table(*site(40)))
    assert any("not signed" in line for line in report.lines())
    with pytest.raises(sonoedge.BundleError, match="nobody signed it"):
        sonoedge.load(report.bundle.to_bytes(), trusted_keys=[tmp_path / "lab.pub"])
