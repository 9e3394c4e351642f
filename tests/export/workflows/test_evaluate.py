import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn.metrics import cohen_kappa_score, roc_auc_score

import sonoedge
from sonoedge.manifest import Locator, Vote
from sonoedge_export.data.cases import read_cases
from sonoedge_export.data.loader import CaseLoader
from sonoedge_export.evaluation import shapley
from sonoedge_export.evaluation.answers import by_patient
from sonoedge_export.evaluation.calls import judge_votes
from sonoedge_export.evaluation.located import iou
from sonoedge_export.evaluation.measure import evaluate
from sonoedge_export.evaluation.tables import tables
from sonoedge_export.workflows.evaluate import evaluate_models


def study(cases, *paths, **options):
    found = evaluate_models({path.stem: sonoedge.load(path, threads=1) for path in paths}, cases, **options)
    json.dumps(found.to_dict(), allow_nan=False)
    assert all(len(row) == len(shown.header) for shown in tables(found) for row in shown.rows)
    return found


def cohort(count):
    """Whole grey levels, so that the images hold these odds exactly."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % 2
    return np.round(12 * (random.normal(size=count) + labels - 0.5)) / 12, labels


def test_stills_and_clips_vote_by_their_own_rules(bundle, table):
    odds = [1, 2, -9, -1, -2, 3, -3, -2, -1]  # three patients, with two, one and no positive images
    cases = table(odds, [1] * 6 + [0] * 3, patient=np.repeat(list("abc"), 3))
    found = study(cases, bundle(vote=Vote(stills=0.5, clips=0.1)))
    assert found.vote["stills"].metrics["sensitivity"].value == 0.5
    frames = replace(found.scores, dataset=replace(found.scores.dataset, from_clip=np.ones(9, bool)))
    votes = judge_votes(by_patient(frames, found.manifest), 1)
    assert {kind: calls.metrics["accuracy"].value for kind, calls in votes.items()} == {"clips": 1}
    assert study(cases, bundle()).vote == {}


def test_a_reader_alone_and_with_the_model(bundle, table):
    calls = ["ILL", "well", "ill", "well", "ill", "well", "", "ill"]
    cases = table([2, 2, -2, -2, -2, -2, 2, np.nan], [1, 1, 1, 1, 0, 0, 0, 0], **{"Dr A": calls})
    reader = study(cases, bundle(), readers=["Dr A"]).readers["Dr A"]
    figures = {
        name: (each.metrics["sensitivity"].value, each.metrics["specificity"].value)
        for name, each in reader.calls.items()
    }
    assert figures == {"reader": (0.5, 0.5), "model": (0.5, 1), "either": (0.75, 0.5)}
    assert reader.kappa.value == pytest.approx(cohen_kappa_score([1, 0, 1, 0, 1, 0], [1, 1, 0, 0, 0, 0]))
    assert reader.left_out == 2


def test_subgroups_by_name_and_by_number(bundle, table):
    odds, labels = cohort(40)
    odds[-1] = np.nan
    scanners = ["GE", "ge "] * 10 + ["007"] * 18 + ["", "Broken"]
    cases = table(odds, labels, scanner=scanners, age=[f"{age},5" for age in range(40)])
    groups = study(cases, bundle(), by=["Scanner", "age"]).subgroups
    counts = {name: each and each.count for name, each in groups["Scanner"].items()}
    assert counts == {"007": 18, "Broken": None, "GE": 20, "(blank)": 1}
    assert groups["Scanner"]["GE"].metrics["auc"].value == pytest.approx(roc_auc_score(labels[:20], odds[:20]))
    assert list(groups["age"]) == ["0.5 to 9.5", "10.5 to 19.5", "20.5 to 29.5", "30.5 to 39.5"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": ["scaner"]}, "no column 'scaner'"),
        ({"by": ["patient"]}, "60 different values"),
        ({"readers": ["second"]}, "row 2: second is 'yes'"),
        ({"readers": ["third"]}, "blank for all"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(bundle, table, options, message):
    with pytest.raises(sonoedge.Error, match=message):
        study(table(*cohort(60), second=["yes"] * 60, third=[""] * 60), bundle(), **options)


def test_models_are_compared_in_pairs_whatever_the_order_of_their_classes(bundle, table):
    odds, labels = cohort(60)
    marker = np.round(np.random.default_rng(1).normal(size=60) + 2 * labels - 1, 2)
    cases = table(odds, labels, marker=marker)
    found = study(cases, bundle("plain"), bundle("turned", sign=-1), bundle("fused", {"marker": 1}))
    same, gain, _ = found.models.pairs
    assert (same.auc_difference.value, same.p, same.kappa.value) == pytest.approx((0, 1, 1), abs=0.04)
    assert gain.auc_difference.value == pytest.approx(
        roc_auc_score(labels, odds) - roc_auc_score(labels, odds + marker), abs=1e-3
    )
    assert gain.p_bonferroni == pytest.approx(3 * gain.p)
    with pytest.raises(sonoedge.Error, match="same classes"):
        study(cases, bundle("plain"), bundle("other", classes=["cyst", "ill"]))


def test_what_the_clinical_values_add(bundle, table):
    odds, labels = cohort(120)
    idle, weak, strong = np.random.default_rng(1).normal(size=(3, 120)).round(2)
    strong += 3 * labels - 1.5
    typed = [*strong[:-4], "", "", "", ""]
    cases = table(odds, labels, split=["train"] * 60 + ["test"] * 60, idle=idle, weak=weak, strong=typed)
    path = bundle(values={"idle": 0, "weak": 0.3, "strong": 1}, optional=True)
    found, known = study(cases, path), slice(60, -4)

    assert list(found.shap.mean_absolute) == ["strong", "weak", "idle"]
    assert (found.shap.mean_absolute["idle"], found.shap.patients) == (0, 56)
    assert found.image_only.lacking == 4
    wanted = [roc_auc_score(labels[known], each[known]) for each in (odds + 0.3 * weak + strong, odds)]
    given = [each.metrics["auc"].value for each in found.image_only.comparison.figures.values()]
    assert given == pytest.approx(wanted, abs=1e-3)
    assert (found.baseline.trained_on, found.baseline.comparison.count) == (60, 56)
    assert 0.9 < found.baseline.comparison.figures["Forest, values alone"].metrics["auc"].value < 1
    assert study(cases, path, split="all").baseline is None  # it would be judged on what it learnt


def test_shap_is_the_change_from_the_mean_and_keeps_its_deadline(bundle, table, monkeypatch):
    cases, path = table([0, 0], [0, 1], marker=[-1, 3]), bundle(values={"marker": 1})
    wanted = (special.expit(3) - special.expit(-1)) / 2
    assert study(cases, path).shap.mean_absolute["marker"] == pytest.approx(wanted)
    monkeypatch.setattr(shapley, "MAX_SECONDS", -1)
    assert study(cases, path).shap.patients == 1


def test_a_table_in_which_nobody_has_the_values(bundle, table):
    found = study(table(*cohort(6), marker=[""] * 6), bundle(values={"marker": 1}, optional=True))
    assert (found.image_only.lacking, found.image_only.comparison.count, found.shap) == (6, 0, None)


class Misplacing:
    """A reader whose locator misses bright organs, and elsewhere draws half the box and turns the evidence round."""

    locator = True

    def __init__(self, reader, misses_above):
        self.reader, self.view, self.misses_above = (
            reader,
            replace(reader.view, locator=Locator(8, 8, {})),
            misses_above,
        )

    def crops(self, marked):
        (region,) = self.reader.crops(marked._replace(roi=marked.roi or "full"), "export")
        if marked.roi:
            return [region]
        if region.tensor.mean() > self.misses_above:
            return [replace(region, codes=["no_organ"])]
        return [replace(region, box=(0, 0, 16, 8), tensor=255 - region.tensor)]


@pytest.mark.parametrize(("misses_above", "missed"), [(160, 1), (0, 7)])
def test_the_locators_boxes_are_judged_on_the_same_patients(bundle, table, misses_above, missed):
    model = sonoedge.load(bundle())
    cases = table([-2, -1, 0.5, 0, 1, 2, 5], [0, 0, 0, 1, 1, 1, 1], roi=["0,0,16,16"] * 7)
    loader = CaseLoader({"organ": Misplacing(model.extractors["organ"], misses_above)})
    found = evaluate(model.manifest, "onnx", model.run, loader, read_cases(cases, ["well", "ill"], ["organ"]), "test")
    boxes = found.locator.views["organ"]
    assert (boxes.not_found.value, found.locator.comparison.count) == (missed / 7, 7 - missed)
    assert "Not found" in "".join(shown.markdown() for shown in tables(found))
    if missed < 7:
        assert (boxes.mean_iou, found.locator.auc_lost.value) == pytest.approx((0.5, 8 / 9 - 1 / 9))


def test_iou():
    assert [iou((0, 0, 4, 2), other) for other in [(0, 0, 4, 2), (2, 1, 4, 2), (9, 9, 1, 1)]] == [1, 2 / 14, 0]


def test_the_command_keeps_users_text_as_text(bundle, table, command, tmp_path):
    odds, labels = cohort(20)
    cases = table(odds, labels, site=["<b>[red]"] * 20, **{"$\\x$": ["ill", "well", "well", "ill"] * 5})
    options = ["--model", bundle("a"), "--model", bundle("b"), "--by", "site", "--reader", "$\\x$"]
    run = command("evaluate", cases, *options, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in run.stdout for text in ("<b>[red]", "Bonferroni", "Positive if either is", "Mean confidence"))
    assert "&lt;b&gt;[red]" in page
    assert "a against b" in page
