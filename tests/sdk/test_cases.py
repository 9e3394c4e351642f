import pytest

import sonoedge
from sonoedge.batch import table_patients
from sonoedge.spreadsheet import write_rows


def patients(model, folder, ids):
    write_rows(folder / "cases.csv", ({"patient": each, "image": f"{row}.png"} for row, each in enumerate(ids)))
    return table_patients(folder / "cases.csv", model.manifest)


@pytest.mark.parametrize(
    "none",
    ["-1", "\\N", "Unknown ID", "no MRN", "not found", "未知患者", "1/0/1900", "1900-01-00", "1E-05", "2.02701E+11"],
)
def test_each_row_whose_id_tells_nothing_gets_its_own_refusal(model, tmp_path, none):
    first, second, sound = patients(model, tmp_path, [none, none, "No 7"])
    assert ("row 2" in first.problem, "row 3" in second.problem, sound.problem) == (True, True, "")


def test_zero_is_an_id_only_where_a_table_counts_from_it(model, tmp_path):
    assert [len(each.files) for each in patients(model, tmp_path, "0012")] == [2, 1, 1]
    for ids in ("1020", "007"):
        with pytest.raises(sonoedge.CasesError, match="may stand for none"):
            patients(model, tmp_path, ids)
