from collections import Counter

import pytest

from sonoedge_export.data.cases import read_cases
from sonoedge_export.data.folds import stratified_folds
from sonoedge_export.errors import CasesError


def cases_with(folder, labels):
    """Each patient has one image more than the last."""
    rows = [
        f"{patient},{patient}-{image}.png,{label}"
        for patient, label in enumerate(labels)
        for image in range(patient + 1)
    ]
    (folder / "cases.csv").write_text("\n".join(["patient,image,label", *rows]))
    return read_cases(folder / "cases.csv", ["a", "b"], ["organ"])


def test_folds_share_out_each_labels_patients_in_any_order_of_rows(tmp_path):
    cases = cases_with(tmp_path, labels := "a" * 12 + "b" * 3)
    folds = stratified_folds(cases, 3, seed=0)
    assert Counter((labels[int(patient)], fold) for patient, fold in folds.items()) == {
        (label, fold): count for label, count in {"a": 4, "b": 1}.items() for fold in range(3)
    }
    assert folds == stratified_folds(cases[::-1], 3, seed=0) != stratified_folds(cases, 3, seed=1)


def test_too_few_patients_give_fewer_folds_or_a_refusal(tmp_path):
    assert set(stratified_folds(cases_with(tmp_path, "aaab"), 10, seed=0).values()) == {0, 1, 2}
    with pytest.raises(CasesError, match="Add patients"):
        stratified_folds(cases_with(tmp_path, "ab"), 10, seed=0)
