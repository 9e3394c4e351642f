import errno
import io
import itertools
import json
import os
import re
from contextlib import nullcontext
from dataclasses import replace
from itertools import starmap
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.uid import ExplicitVRLittleEndian, UltrasoundImageStorage, generate_uid

from sonoedge import Error, InputError
from sonoedge.batch import Answer, Job, folder_patients
from sonoedge.cli.arguments import typed_patients
from sonoedge.hospital import Equipment, write_dicom
from sonoedge.inputs.dicom_identity import OnePatient, is_no_scan

DOCS = Path(__file__).parents[2] / "docs"
TYPES = {
    "string": str,
    "number": float,
    "integer": int,
    "boolean": bool,
    "list": list,
    "object": dict,
    "null": type(None),
}


@pytest.fixture
def results(scans, model):
    Image.new("L", (50, 50)).save("blank.png")
    pairs = {"confident": ("dark", "dark"), "uncertain": ("grey", "grey"), "unusable": ("blank", "dark")}
    found = {
        key: model.predict({"gallbladder": f"{a}.png", "cord": f"{b}.png"}, "full") for key, (a, b) in pairs.items()
    }
    assert [result.outcome for result in found.values()] == list(found)
    return found


def scanner_file(path, picture="dark.png", **more):
    scan = pydicom.Dataset()
    scan.file_meta = pydicom.FileMetaDataset()
    scan.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    scan.set_pixel_data(np.asarray(Image.open(picture)), "MONOCHROME2", 8)
    scan.update(
        {"SOPClassUID": UltrasoundImageStorage, "StudyInstanceUID": "1.2.3", "SeriesInstanceUID": generate_uid()}
    )
    scan.update({"SpecificCharacterSet": "GB18030", "PatientName": "王^小明", "PatientID": "007", **more})
    scan.save_as(path, enforce_file_format=True)
    return scan


def facts(item):
    """Every named value in a report's tree."""
    for child in item.get("ContentSequence", []):
        code = child.ConceptNameCodeSequence[0]
        name = code.get("CodeValue") or code.LongCodeValue
        if "ConceptCodeSequence" in child:
            yield name, child.ConceptCodeSequence[0].get("CodeValue")
        if "MeasuredValueSequence" in child:
            yield name, float(child.MeasuredValueSequence[0].NumericValue)
        if "TextValue" in child:
            yield code.CodeMeaning, child.TextValue
        yield from facts(child)


def documented(page, heading):
    """The names in the first column of the table that has this heading, each with its second column."""
    table = (DOCS / page).read_text("utf-8").partition(f"| {heading} |")[2].partition("\n\n")[0]
    rows = re.findall(r"^\| ([^|]+) \| ([^|]+) \|", table, re.MULTILINE)
    return {name: second for first, second in rows for name in re.findall(r"`(\w+)`", first)}


def test_to_dict_has_the_documented_shape(results):
    for result in results.values():
        given = result.to_dict()
        assert json.loads(json.dumps(given, allow_nan=False)) == given
        reasons = given["reasons"] + [reason for image in given["images"] for reason in image["reasons"]]
        assert all(list(reason) == ["code", "advice"] for reason in reasons)
        for heading, part in [("Key", given), *(("Key of an image", image) for image in given["images"])]:
            shape = documented("sdk.md", heading)
            assert list(part) == list(shape)
            assert all(type(part[key]) in map(TYPES.get, kinds.split(" or ")) for key, kinds in shape.items())


def test_a_row_has_the_documented_columns(results, model):
    row = Answer("a", results["confident"].to_dict()).to_row(model.manifest)
    assert list(dict.fromkeys(re.sub("^probability_.*", "probability_CLASS", name) for name in row)) == list(
        documented("hospital.md", "Column")
    )


def test_the_report_and_the_capture_join_the_source_study(run, scans, model, two_views):
    source = scanner_file("IM1", AccessionNumber="A17")
    ran = run("predict gallbladder=IM1 cord=dark.png --roi full --json --dicom-out out --model", two_views)
    capture, report = map(pydicom.dcmread, sorted((scans / "out").iterdir()))
    for written in (capture, report):
        assert (written.PatientName, written.PatientID, written.AccessionNumber) == ("王^小明", "007", "A17")
        assert written.StudyInstanceUID == source.StudyInstanceUID
    assert len({each.SeriesInstanceUID for each in (source, capture, report)}) == 3
    assert capture.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert source.SOPInstanceUID in str(report.CurrentRequestedProcedureEvidenceSequence[0])
    said = dict(facts(report))
    assert (said["outcome"], said["label"], report.VerificationFlag) == ("confident", "non_ba", "UNVERIFIED")
    assert said["probability_ba"] == pytest.approx(json.loads(ran.out)["probabilities"]["ba"], abs=1e-6)
    pixels = capture.pixel_array.astype(int)
    assert (pixels[..., 0] - pixels[..., 2] > 80).mean() > 0.1


def test_a_typed_files_name_is_no_patient_id(scans):
    (patient,) = typed_patients(["dark.png"], ["full"], [], ["gallbladder"], one_patient=False)
    assert not Job(dicom_out=scans / "out")(patient).error
    assert [pydicom.dcmread(path).PatientID for path in (scans / "out").iterdir()] == ["", ""]


@pytest.mark.parametrize("outcome", ["uncertain", "unusable"])
def test_no_answer_never_reads_as_negative(results, model, outcome):
    result = replace(results[outcome], advice="")  # whatever the bundle's own words
    report, capture = map(pydicom.dcmread, write_dicom(result, model.manifest, "out", patient_id="张三"))
    said = dict(facts(report))
    assert (said["outcome"], said["reason"]) == (outcome, result.reasons[-1].code)
    assert "This is not a negative result." in said["Comment"]
    assert not re.search("non_ba|unlikely|label", str(said))
    assert (report.PatientID, report.StudyInstanceUID) == ("张三", capture.StudyInstanceUID)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_an_old_scanners_header_is_no_obstacle(results, model):
    retired = "1.2.840.10008.5.1.4.1.1.6"
    scanner_file("old", SOPClassUID=retired, StudyDate="1994.11.05", StudyTime="11:20:00", PatientBirthDate="00000000")
    report = pydicom.dcmread(write_dicom(results["confident"], model.manifest, "out", ["old"])[0])
    assert (report.StudyDate, report.StudyTime, report.PatientBirthDate) == ("19941105", "112000", "")


def test_files_of_two_patients_are_neither_filed_nor_pooled_as_one(run, results, model, two_views):
    Path("exams/mixed").mkdir(parents=True)
    paths = [f"exams/mixed/{view}" for view in model.manifest.views]
    for path in paths:
        scanner_file(path, PatientID=path)
    with pytest.raises(InputError, match="different patient ids"):
        write_dicom(results["confident"], model.manifest, "out", paths)
    (mixed,) = folder_patients(Path("exams"), model.manifest, {"gallbladder": "full"})
    assert "different patient ids" in Job(two_views)(mixed).error
    assert "different patient ids" in run("predict --one-patient --roi full", *paths).error
    with pytest.raises(InputError, match="cannot hold the id"):
        write_dicom(results["confident"], model.manifest, "out", patient_id="a\\b")
    assert not Path("out").exists()


def raw_identity(path):
    written = pydicom.dcmread(path)
    return [written.get_item(keyword).value.rstrip(b" ") for keyword in ("PatientName", "PatientID")]


@pytest.mark.parametrize(
    ("stated", "name"),
    [
        ("ISO_IR 100", "Müller^José"),
        ("ISO_IR 144", "Иванов^Пётр"),
        ("ISO_IR 192", "Wang^Ming=王^明"),
        ("GBK", "乗^診"),  # these end in the bytes of a backslash and a caret
        (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"),
        (["", "ISO 2022 IR 149"], "Hong^Gildong=洪^吉洞"),
    ],
)
def test_names_and_ids_arrive_intact(results, model, stated, name):
    other = pydicom.Dataset()
    other.PatientID = patient = name[-1] + "-007"
    scanner_file(
        "IM1", SpecificCharacterSet=stated, PatientName=name, PatientID=patient, OtherPatientIDsSequence=[other]
    )
    paths = write_dicom(replace(results["uncertain"], advice="请转诊 é"), model.manifest, "out", ["IM1"])
    for path in paths:
        written = pydicom.dcmread(path)
        assert (written.PatientName, written.PatientID) == (pydicom.dcmread("IM1").PatientName, patient)
        assert written.OtherPatientIDsSequence[0].PatientID == patient
        assert raw_identity(path) == raw_identity("IM1")
    assert "请转诊 é" in dict(facts(pydicom.dcmread(paths[0])))["Comment"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("stated", ["", "ISO_IR 100", "ISO_IR 192", "no such"])
@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_a_misstated_encoding_changes_no_byte(results, model, stated, encoding):
    name, patient = "王^小明".encode(encoding), "儿科7".encode(encoding)
    scanner_file("IM1", SpecificCharacterSet=stated, PatientName=name, PatientID=patient)
    for path in write_dicom(results["confident"], model.manifest, "out", ["IM1"]):
        assert raw_identity(path) == [name, patient]
        assert (pydicom.dcmread(path).PatientName == "王^小明") == (encoding == "utf-8")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "odd",
    [
        {"PatientSex": "U"},
        {"PatientSex": "Male", "PatientAge": "3 weeks", "StudyID": "x" * 40, "StudyDate": "yesterday"},
        {"SeriesInstanceUID": ""},
        {"StudyInstanceUID": "", "ReferringPhysicianName": "a^b^c^d^e^f^g"},
        {"StudyInstanceUID": "1.02.x", "SOPClassUID": "1.2.3.4"},
    ],
)
def test_an_odd_value_costs_neither_the_report_nor_its_patient(results, model, odd):
    scanner_file("IM1", PatientWeight="4.25", **odd)
    Path("IM1").write_bytes(Path("IM1").read_bytes().replace(b"4.25", b"4 kg", 1))
    report, capture = map(pydicom.dcmread, write_dicom(results["confident"], model.manifest, "out", ["IM1"]))
    for written in (report, capture):
        assert (written.PatientName, written.PatientID) == ("王^小明", "007")
        assert written.PatientSex == ("M" if odd.get("PatientSex") == "Male" else "")
        assert written.StudyInstanceUID == report.StudyInstanceUID != ""


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("turn", [1, 2])
def test_a_failure_to_write_leaves_nothing(results, model, monkeypatch, step, turn):
    real, calls = getattr(os, step), itertools.count(1)

    def failing(*arguments):
        if next(calls) == turn:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(os, step, failing)
    with pytest.raises(Error, match=r"^Cannot write DICOM to out: No space left[^\n]*$"):
        write_dicom(results["confident"], model.manifest, "out")
    assert not list(Path("out").iterdir())


def test_what_is_no_image_is_skipped_in_a_folder(results, model):
    Path("exams/007").mkdir(parents=True)
    kept = [Path("exams/007", view) for view in sorted(model.manifest.views)]
    for path in kept:
        scanner_file(path)
    report, _ = write_dicom(results["confident"], model.manifest, "exams/007", kept)
    Path("exams/loose").write_bytes(report.read_bytes())
    Path("exams/007/letter").write_bytes(b"%PDF-1.7")
    whole = kept[0].read_bytes()
    for length in range(0, whole.index(b"\xe0\x7f\x10\x00"), 7):  # an image that is cut short is no report
        kept[0].write_bytes(whole[:length])
        (patient,) = folder_patients(Path("exams"), model.manifest, {"gallbladder": "full"})
        assert [file.image for file in patient.files] == kept


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("first", "second", "differing"),
    [
        ({}, {"PatientID": "008"}, "ids"),
        ({"PatientID": ""}, {"PatientID": "", "PatientName": "李^四"}, "names"),
        ({"PatientBirthDate": "20260101"}, {"PatientBirthDate": "20260102"}, "birth dates"),
        ({"PatientSex": "F"}, {"PatientSex": "M"}, "sexes"),
        ({}, {"PatientID": " 007 \0", "SpecificCharacterSet": "ISO_IR 192", "PatientName": "Wang^X=王^小明"}, None),
        ({"PatientName": "DOE^JO^^"}, {"PatientID": "", "PatientName": "Doe Jo"}, None),
        ({"PatientBirthDate": "00000000"}, {"PatientBirthDate": "20260102", "PatientName": ""}, None),
    ],
)
def test_who_counts_as_one_patient(scans, first, second, differing):
    scanner_file("a", **first), scanner_file("b", **second)
    named = [("one", "a"), ("a photo", "dark.png"), ("an array", np.zeros((9, 9))), ("two", Path("b").read_bytes())]
    with pytest.raises(InputError, match=f"one .* two .* patient {differing}") if differing else nullcontext():
        list(starmap(OnePatient().admit, named))


def test_both_objects_name_the_vendor_and_what_gave_the_result(results, model):
    scanner_file("scan.dcm")
    result, origin, ours = results["confident"], model.provenance, Equipment("Example Medical", "Pocket 2", "42", "3.1")
    paths = write_dicom(result, model.manifest, "out", ["scan.dcm"], equipment=ours)
    report, capture = map(pydicom.dcmread, paths)
    for each in (report, capture):
        assert (each.Manufacturer, each.ManufacturerModelName) == ("Example Medical", "Pocket 2")
        assert each.SoftwareVersions[:5] == ["3.1", f"sonoedge {origin.sdk}", "two-views 1", origin.sha256, "onnx"]
    told = [value for _name, value in facts(report)]
    assert all(f"{name}={value}" in told for name, value in origin.to_dict().items())
    assert "99SONOEDGE" in [scheme.CodingSchemeDesignator for scheme in report.CodingSchemeIdentificationSequence]
    assert capture.BurnedInAnnotation == "YES"
    assert [is_no_scan(path) for path in (*paths, Path("scan.dcm"))] == [True, True, False]


def test_the_command_takes_the_vendors_names_and_refuses_what_dicom_cannot_hold(scans, run, two_views):
    line = "predict gallbladder=dark.png cord=dark.png --roi full --dicom-out out --device Pocket --manufacturer"
    for name in ("a\\b", "x" * 65, "迈瑞"):
        assert "64 ASCII characters" in run(line, name, "--model", two_views).error
    assert not run(line, "Example Medical", "--model", two_views).error
    assert [pydicom.dcmread(path).Manufacturer for path in Path("out").iterdir()] == ["Example Medical"] * 2


def test_no_library_logs_a_patients_values_for_us_but_the_hosts_own_use_is_logged(results, model, caplog):
    with pytest.warns(UserWarning, match="Invalid value"):
        scanner_file("scan.dcm", PatientBirthDate="31.12.2026")
    assert "31.12.2026" in caplog.text
    caplog.clear()
    with caplog.at_level("DEBUG"):
        model.predict({"gallbladder": "scan.dcm", "cord": "scan.dcm"}, "full")
        write_dicom(results["confident"], model.manifest, "out", ["scan.dcm"])
    assert [value for value in ("31.12.2026", "小明") if value in caplog.text] == []


def test_a_result_is_not_written_in_another_models_words(results, model):
    with pytest.raises(InputError, match="two-views 1"):
        write_dicom(results["confident"], replace(model.manifest, version="2"), "out")


def test_a_buffer_that_two_files_were_saved_in_is_refused(scans, model):
    scanner_file(file := io.BytesIO())
    assert model.predict({"gallbladder": file, "cord": "dark.png"}, "full").probabilities
    scanner_file(file, PatientID="008")
    with pytest.raises(InputError, match="two pictures"):
        model.predict({"gallbladder": file, "cord": "dark.png"}, "full")
