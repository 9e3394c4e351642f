import pytest

from sonoedge_export.data.cases import cases_of, read_cases
from sonoedge_export.errors import CasesError, RecipeError
from sonoedge_export.recipe import Recipe


def read(path, **data):
    cases = cases_of(Recipe.for_members(path, {"name": "test", "classes": ["well", "ill"], **data}))
    return [(case.patient, case.image.name, case.label, case.split) for case in cases]


def test_other_column_names_coded_labels_and_val(tmp_path):
    (table := tmp_path / "cases.csv").write_text("ID,File,y,split\na,a.png,0,train\nb,b.png,1,val\n")
    columns = {"patient": "ID", "image": "File", "label": "y"}
    with pytest.raises(CasesError, match="labels = "):
        read(table, columns=columns)
    wanted = [("a", "a.png", 1, "train"), ("b", "b.png", 0, "calibration")]
    assert read(table, columns=columns, labels={"0": "ill", "1": "well"}) == wanted


def test_class_folders_need_the_owners_word_that_each_image_is_a_patient(tmp_path):
    for name in ("train/ill/a.png", "val/well/b.png", "val/well/.DS_Store", "val/well/Thumbs.db"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    with pytest.raises(CasesError, match="image_is_patient"):
        read(tmp_path)
    wanted = [("image-1", "a.png", 1, "train"), ("image-2", "b.png", 0, "calibration")]
    assert read(tmp_path, image_is_patient=True) == wanted


def test_an_image_beside_the_class_folders_of_a_split_is_named(tmp_path):
    (tmp_path / "train").mkdir()
    (tmp_path / "train/a.png").write_text("a")
    with pytest.raises(CasesError, match=r"a\.png is in no class's folder"):
        read(tmp_path, image_is_patient=True)


def test_codes_saved_as_decimals_are_read_and_a_column_that_nothing_reads_is_refused(tmp_path):
    (table := tmp_path / "cases.csv").write_text("patient,image,label,set\na,a.png,1.0,train\n")
    assert read(table, labels={1: "ill"}, columns={"split": "set"}) == [("a", "a.png", 1, "train")]
    with pytest.raises(RecipeError, match=r"'splits'.*split"):
        read(table, labels={1: "ill"}, columns={"splits": "set"})
    with pytest.raises(RecipeError, match=r"'splits'.*split"):
        read_cases(table, ["well", "ill"], ["organ"], columns={"splits": "set"})


def test_splits_inside_linked_class_folders_are_kept_and_masks_are_not_taken_for_scans(tmp_path):
    for name in ("cases/ill/train/a.png", "elsewhere/test/b.png"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "cases/well").symlink_to(tmp_path / "elsewhere")
    wanted = [("image-1", "a.png", 1, "train"), ("image-2", "b.png", 0, "test")]
    assert read(tmp_path / "cases", image_is_patient=True) == wanted
    (tmp_path / "cases/ill/train/a_mask.png").write_text("mask")
    with pytest.raises(CasesError, match=r"a_mask\.png is named as a mask"):
        read(tmp_path / "cases", image_is_patient=True)
