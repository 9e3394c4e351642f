import runpy
from pathlib import Path

import pytest

from sonoedge_export.data.cases import read_cases
from sonoedge_export.errors import CasesError
from sonoedge_export.simulate.cohort import write_cohort

SCRIPT = Path(__file__).parents[2] / "calibration_data/biliary_atresia/make_cases.py"


def test_the_authors_layout_becomes_two_tables(tmp_path):
    layout = {"training_data": {"2_0.JPG": 0, "2_1.jpg": 0, "1582_0.jpg": 1, "9_0.jpg": 1}, "test_data": {"2_0.jpg": 1}}
    for cohort, images in layout.items():
        folder = tmp_path / "clone/data" / cohort
        folder.mkdir(parents=True)
        (folder / "label.csv").write_text("".join(f"{name.lower()},{label}\r\n" for name, label in images.items()))
        for name in images:
            (folder / name).touch()
    runpy.run_path(str(SCRIPT))["main"].callback(tmp_path / "clone", tmp_path / "out")

    def rows(name):
        cases = read_cases(tmp_path / "out" / name, ["non_ba", "ba"], ["gallbladder"])
        return [(case.patient, case.cells["label"]) for case in cases if case.image.exists()]

    assert rows("cases.csv") == [("T0002", "ba"), ("T0002", "ba"), ("T0009", "non_ba")]
    assert rows("external.csv") == [("E0002", "non_ba")]


def test_phantoms_never_overwrite_real_cases(tmp_path):
    (tmp_path / "cases.csv").write_text("patient,image,label\n1,1.png,ba\n")
    with pytest.raises(CasesError, match="real patients"):
        write_cohort(tmp_path, 2)
