import pytest

from sonoedge_export.data.cases import read_cases, write_cases
from sonoedge_export.errors import CasesError
from sonoedge_export.evaluation.measure import choose_split

CLEAN = 'patient,image,label,split,roi\n007,a/1.png,ba,train,"1,2,30,40"\n7,a/2.png,non_ba,test,full\n'


def read(folder, text, **options):
    (folder / "cases.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_cases(folder / "cases.csv", ["non_ba", "ba"], ["gallbladder"], **options)


def facts(cases):
    return [(case.patient, case.image.resolve(), case.label, case.split, case.roi) for case in cases]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Export, June\n\n" + CLEAN.replace("\n7", "\n,,,,\n\n7"),
        CLEAN.replace("patient,image,label", " Patient, IMAGE ,Label").replace(",ba,train", ",BA ,Train"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("007", "007\0\0"),
        "sep=,\n" + CLEAN + CLEAN,
        CLEAN.replace(",ba", ",\uff42\uff41").encode("utf-16"),
        'patient;image;label;split;roi\n007;a/1.png;ba;train;"1,0;2,0;30;40"\n7;a/2.png;non_ba;test;full\n',
        CLEAN + "7,a/../a/2.png,non_ba,test,full",
        "patient;image;label;split;roi\n007;a/1.png;ba;train;1,2,30,40\n7;a/2.png;non_ba;test;FULL\n",
        "label\tpatient\timage\troi\tsplit\t\nba\t007\ta/1.png\t1 2 30 40\ttrain\nnon_ba\t7\ta/2.png\tfull\ttest",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert facts(read(tmp_path, text)) == [
        ("007", tmp_path / "a/1.png", 1, "train", (1, 2, 30, 40)),
        ("7", tmp_path / "a/2.png", 0, "test", "full"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "header row"),
        ("patient,image,label\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n\x81", "Save it as UTF-8"),
        (b"PK\x03\x04 an Excel file", "workbook"),
        (CLEAN.replace("label", "lable"), "no column named label"),
        (CLEAN.replace("split", "Label"), "two columns named 'label'"),
        (CLEAN + "Total,,,,", "row 4 has no image"),
        (CLEAN + "é,3.png,ba,test,full\ne\u0301,4.png,ba,train,full", "in both test and train"),
        (CLEAN.replace('"', ""), "row 2 has more cells"),
        (CLEAN.replace('40"', "40"), "unclosed quote"),
        (CLEAN.replace("non_ba", "0"), "row 3: the label '0' is not one of: non_ba, ba"),
        (CLEAN.replace("full", ""), "row 3 has no roi"),
        (CLEAN + ",a/3.png,ba,test,full", "row 4 has no patient"),
        (CLEAN + "7,a/3.png,non_ba,train,full", "patient '7' is in both test and train"),
        (CLEAN + "7,a/3.png,ba,test,full", "patient '7' is labelled both"),
        (CLEAN + "a,3.png,ba,test,full\nA,4.png,ba,train,full", "only in case"),
    ],
)
def test_a_bad_table_names_the_row_and_cause(tmp_path, text, cause):
    with pytest.raises(CasesError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["José", "Müller", "Conceição", "Größe", "Ñuñez", "é", "5 µm"]),
        ("gbk", ["张三", "男", "陈", "患者001", "p胆囊a", "王玥"]),
        ("utf-16", ["José 张三"]),
    ],
)
def test_names_survive_the_encodings_that_excel_saves(tmp_path, encoding, names):
    for name in names:
        assert read(tmp_path, CLEAN.replace("007", name).encode(encoding))[0].patient == name


@pytest.mark.parametrize(("stored", "typed"), [("é", "e\u0301"), ("e\u0301", "é"), ("e\u0301", "e\u0301")])
def test_a_file_is_found_however_its_accent_is_stored(tmp_path, stored, typed):
    (tmp_path / f"胆囊 {stored}.png").touch()
    assert read(tmp_path, CLEAN.replace("a/1", f"胆囊 {typed}"))[0].image.exists()


def test_evaluation_defaults_to_the_test_split_and_never_to_training_patients(tmp_path):
    split, cases = choose_split(read(tmp_path, CLEAN), None)
    assert (split, [case.patient for case in cases]) == ("test", ["7"])
    with pytest.raises(CasesError, match="no test split"):
        choose_split(read(tmp_path, CLEAN.replace("test", "calibration")), None)
    with pytest.raises(CasesError, match="'tset' is not one of"):
        choose_split(read(tmp_path, CLEAN + "8,3.png,ba,tset,full"), "test")


UNSOUND_IDS = {
    "scientific notation": "2.02701E+11|2,02701E+11|1E+15|1.00E+05|2.0270104e+17|1.2e11|1.00E-05|3E-12",
    "a date or time": "3-Dec|Mar-01|02. Jan|Mrz 27|02-janv|févr.-27|02.янв|1-Sep-27|3/12/2027|3/12/27|12.03.2027|"
    "2027/3/12|2027-03-12 00:00:00|3月12日|2027年3月|12:30:00 PM",
    "error value": "#N/A|#REF!|#DIV/0!|#NAME?|#¡VALOR!|#NV|#\u041d/Д|########|Err:502",
    "lost its letters": "??01|Jos\ufffd",
    "placeholder": "NA|n/a|N.A.|<NA>|NULL|(null)|None|nan|NaN|Unknown|-|--|\u2014|?|???|.|Anonymous|no_id|FALSE|"
    "\uff2e/\uff21|无|不详|\uff08未知\uff09|k.A.|Inconnu|ANÓNIMO|s/n|нет данных|ไม่ทราบ|अज्ञात",
    "rounded it to 15 digits": "110101202701041000|2027010412345670|110,101,202,701,041,000|2027010412345670.00",
}
REAL_IDS = (
    "007|0|1E5A|1E5|2027-0001|2027-01|27-01-04|2027-13-01|12/2027|1.2.840.1|MAR-01|May|Jan Novak|Nana|Anna|"
    "NA12878|anon-17|unknown 2|#123|无忌|陈|202701000000|110101202701041234|11010120270104100X|0000000000001230"
)


@pytest.mark.parametrize(("cause", "ids"), UNSOUND_IDS.items(), ids=UNSOUND_IDS)
def test_an_id_that_patients_could_share_is_refused_by_row_and_cause(tmp_path, cause, ids):
    for patient in ids.split("|"):
        with pytest.raises(CasesError, match=f"row 4: the patient id .*{cause}"):
            read(tmp_path, f'{CLEAN}"{patient}",3.png,ba,test,full')


def test_real_ids_are_kept(tmp_path):
    for patient in REAL_IDS.split("|"):
        assert read(tmp_path, CLEAN.replace("007", patient))[0].patient == patient


def test_a_long_id_may_end_in_zero_among_others_that_do_not(tmp_path):
    rows = "".join(f"{2027010412345670 + number},{number}.png,ba,test,full\n" for number in range(3))
    assert len(read(tmp_path, CLEAN + rows)) == 5


def test_labels_may_be_per_image(tmp_path):
    cases = read(tmp_path, CLEAN + "7,a/3.png,ba,test,full", labels_per_image=True)
    assert [case.label for case in cases if case.patient == "7"] == [0, 1]


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1a", "@张三"])
def test_a_formula_is_written_as_text_and_read_back(tmp_path, formula):
    cases = read(tmp_path, CLEAN.replace("007", formula))
    write_cases(tmp_path / "run" / "cases.csv", cases)
    written = (tmp_path / "run" / "cases.csv").read_text()
    assert f"\n'{formula}," in written
    assert written.startswith("\ufeff") != formula.isascii()
    assert facts(read(tmp_path / "run", written)) == facts(cases)
