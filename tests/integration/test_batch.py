import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest
from PIL import Image

from sonoedge import CasesError, InputError
from sonoedge.batch import Answer, Job, folder_patients, predict_all, table_patients
from sonoedge.cases.patient import PatientFiles

TABLE = """Patient;View;Image;ROI;Mask;GGT;Sex
007;cord;grey.png;full;;;male
=1+1;gallbladder;dark.png;;mask.png;;
007;Gallbladder;bright.png;5,5,60,50;;93,5;
=1+1;cord;dark.png;full;;;female
007;gallbladder;bright.png;5,5,60,50;;;
gone;gallbladder;absent.png;full;;1;male
gone;cord;grey.png;full;;1;male
unit;gallbladder;grey.png;full;;93000;male
half;gallbladder;grey.png;full;;1;male
unboxed;gallbladder;grey.png;;;1;male
unboxed;cord;grey.png;full;;1;male
twice;gallbladder;grey.png;full;;1;male
twice;cord;grey.png;full;;2;male
;cord;grey.png;full;;;
[red]\x1b[2J;liver;grey.png;full;;;
"""


@pytest.fixture
def table(scans):
    mask = Image.new("L", (120, 90))
    mask.paste(255, (10, 20, 70, 60))
    mask.save("mask.png")
    (scans / "cases.csv").write_text(TABLE)
    return scans / "cases.csv"


def test_a_table_gives_each_patient_the_result_of_predict_or_the_cause(run, table, model, two_views):
    ran = run("predict cases.csv --json --workers 1 --model", two_views)
    first, second, *failed = map(json.loads, ran.out.splitlines())
    dark, grey, bright = (table.with_name(f"{name}.png") for name in ("dark", "grey", "bright"))
    boxes, values = {"gallbladder": (5, 5, 60, 50), "cord": "full"}, {"ggt": 93.5, "sex": "male"}
    assert first == {"patient": "007", **model.predict({"gallbladder": bright, "cord": grey}, boxes, values).to_dict()}
    boxes["gallbladder"] = 10, 20, 60, 40
    wanted = model.predict({"gallbladder": dark, "cord": dark}, boxes, {"sex": "female"})
    assert second == {"patient": "=1+1", **wanted.to_dict()}
    causes = ["absent.png", "row 9: ggt is '93000'", "the cord", "needs a box", "both 1 and 2", "no patient", "'liver'"]
    for answer, cause in zip(failed, causes, strict=True):
        assert answer["outcome"] == "error"
        assert cause in answer["error"]
    assert "Judged 2 of 9 patients" in ran.err
    assert "No result for 7" in ran.error


def test_ids_stay_text_in_the_terminal_and_in_a_spreadsheet(run, table, two_views):
    rows = list(csv.DictReader(io.StringIO(run("predict . --workers 1 --model", two_views).out)))
    assert [rows[place]["patient"] for place in (0, 1, -1)] == ["007", "'=1+1", "[red]\\x1b[2J"]
    assert [(row["label"], row["missing"]) for row in rows[1:3]] == [("non_ba", "ggt"), ("", "")]
    assert float(rows[1]["probability_ba"]) + float(rows[1]["probability_non_ba"]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("GGT", "gamma", "no column named ggt"), ("93000", "1.200", "row 9: ggt is 1.200 among")]
)
def test_a_table_that_could_mislead_is_refused_whole(table, model, old, new, cause):
    table.write_text(TABLE.replace(old, new))
    with pytest.raises(CasesError, match=cause):
        table_patients(table, model.manifest)


def test_a_table_with_no_boxes_holds_crops_unless_one_is_given(table, model):
    table.write_text("patient,image,view,ggt,sex\na,dark.png,gallbladder\na,dark.png,cord")
    for boxes, wanted in (({}, "full"), ({"gallbladder": (1, 2, 30, 40)}, (1, 2, 30, 40))):
        assert [file.roi for file in table_patients(table, model.manifest, boxes)[0].files] == [wanted, None]


def test_a_whole_screen_is_never_presumed_to_be_a_crop(table, model, two_views):
    screen = Image.new("L", (1024, 768))
    with Image.open(Path(__file__).parents[1] / "sdk/stored/phantom.png") as phantom:
        screen.paste(phantom, (200, 150))
        phantom.save("crop.png")
    screen.save("screen.png")
    rows = "".join(f"\n{name},{name}.png,gallbladder\n{name},dark.png,cord" for name in ("crop", "screen"))
    table.write_text(f"patient,image,view,ggt,sex{rows}")
    crop, whole = map(Job(two_views), table_patients(table, model.manifest))
    assert crop.result
    assert "shows a whole screen" in whole.error


def test_a_folder_has_a_subfolder_for_each_patient_and_names_its_views(scans, model):
    files = ["a/Gallbladder 1.png", "a/cord/IM1", "a/.DS_Store", "a/notes.txt", "b/liver.png", "c/gallbladder/cord.png"]
    for file in map(Path("exams").joinpath, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy("dark.png", file)
    Path("exams/a/up").symlink_to("..")
    first, *others = folder_patients(Path("exams"), model.manifest, {"gallbladder": "full"})
    assert [file.view for file in first.files] == ["gallbladder", "cord"]
    assert ["Cannot tell which view" in patient.problem for patient in others] == [True, True]
    with pytest.raises(InputError, match="needs a box"):
        folder_patients(Path("exams"), model.manifest)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("cases.csv -o cases.csv", "take the place of a table"),
        ("cases.csv -o dark.png", "ends in .csv"),
        ("cases.csv dark.png", "Give it alone"),
        ("cases.csv --one-patient", "Give it alone"),
        ("cases.csv --clinical ggt=1", "for one patient"),
        ("cases.csv --roi 1,2,30,40", "which view"),
    ],
)
def test_a_slip_is_refused_before_any_work(run, table, two_views, arguments, cause):
    assert cause in run(f"predict {arguments} --model", two_views).error
    assert table.read_text() == TABLE


@pytest.mark.parametrize(("patient", "cause"), [("2.02701E+11", "scientific notation"), ("n/a", "placeholder")])
def test_rows_with_an_unsound_id_get_no_result_and_the_others_do(scans, run, patient, cause):
    Path("cases.csv").write_text(
        f"patient,image,roi\n007,dark.png,full\n{patient},dark.png,full\n{patient},grey.png,full"
    )
    ran = run("predict cases.csv --json --workers 1")
    sound, *refused = map(json.loads, ran.out.splitlines())
    assert ("error" in sound, {answer["outcome"] for answer in refused}) == (False, {"error"})
    assert "row 3" in ran.error
    assert cause in ran.error


@pytest.mark.parametrize("option", ["-o dark.png/results.csv", "--dicom-out dark.png", "--dicom-out dark.png/reports"])
def test_a_batch_that_could_not_write_never_starts(run, table, two_views, option):
    ran = run(f"predict cases.csv {option} --model", two_views)
    assert "Cannot write in dark.png" in ran.error
    assert ran.out == ran.err == ""


def test_a_failure_to_write_dicom_keeps_the_row(run, scans):
    Path("cases.csv").write_text(f"patient,image,roi\n{'7' * 65},dark.png,full\n8,dark.png,full")
    ran = run("predict cases.csv -o results.csv --dicom-out reports --workers 1")
    with Path("results.csv").open() as file:
        failed, written = csv.DictReader(file)
    assert failed["outcome"] == written["outcome"] != "error"
    assert (failed["error"].startswith("The DICOM files were not written"), written["error"]) == (True, "")
    assert "No DICOM files for 1" in ran.error
    assert (len(list(Path("reports").iterdir())), list(scans.glob("*partial*"))) == (2, [])


@pytest.mark.parametrize("option", ["--dicom-out grey.png", "--picture grey.png/picture.png"])
def test_a_failure_to_write_keeps_one_patients_result(run, scans, option):
    ran = run(f"predict dark.png --roi full {option}")
    assert ran.out == run("predict dark.png --roi full").out != ""
    assert "not written" in ran.error


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
@pytest.mark.parametrize(
    ("name", "whole_group"), [("SIGINT", True), ("SIGTERM", True), ("SIGTERM", False), ("SIGKILL", False)]
)
def test_a_stopped_batch_keeps_its_rows_and_earlier_files_and_leaves_no_worker(scans, name, whole_group):
    # The third patient never ends, as a very long clip would not.
    Path("stalling.py").write_text(
        "import signal, time\nfrom sonoedge import cli\nfrom sonoedge.cases.patient import PatientFiles as Patient\n"
        "predict = Patient.predict\n"
        "Patient.predict = lambda self, *rest: time.sleep(600) if self.name == '2' else predict(self, *rest)\n"
        "if __name__ == '__main__':\n    signal.signal(signal.SIGINT, signal.default_int_handler)\n    cli.main()"
    )
    Path("cases.csv").write_text("patient,image,roi\n" + "".join(f"{n},dark.png,full\n" for n in range(3)))
    earlier, partial = [Path("results.csv"), Path("results.partial.csv")], Path("results.partial-2.csv")
    for path in earlier:
        path.write_text("earlier")
    line = [sys.executable, "stalling.py", "predict", "cases.csv", "-o", "results.csv", "--workers", "2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, start_new_session=True) as batch:
        try:
            wait_until(lambda: partial.exists() and partial.read_text().count("\n") == 3)
            (os.killpg if whole_group else os.kill)(batch.pid, getattr(signal, name))
            said = batch.communicate(timeout=30)[1]  # the pipe stays open while any worker lives
        finally:
            with suppress(ProcessLookupError):
                os.killpg(batch.pid, signal.SIGKILL)
    assert batch.returncode != 0
    assert [row["patient"] for row in csv.DictReader(io.StringIO(partial.read_text()))] == ["0", "1"]
    assert [path.read_text() for path in earlier] == ["earlier", "earlier"]
    assert "Traceback" not in said
    assert name == "SIGKILL" or f"Stopped after 2 of 3 patients. Their rows are in {partial}" in said


@pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")
def test_ctrl_c_is_not_for_a_worker_that_is_still_starting(scans):
    Path("starting.py").write_text(
        "import os, signal\nfrom sonoedge import cli\n"
        "if __name__ == '__main__':\n    signal.signal(signal.SIGINT, signal.default_int_handler)\n    cli.main()\n"
        "os.kill(os.getpid(), signal.SIGINT)"
    )
    Path("cases.csv").write_text("patient,image,roi\n1,dark.png,full")
    ran = subprocess.run([sys.executable, "starting.py", "predict", "cases.csv"], capture_output=True, text=True)
    assert (ran.returncode, "Traceback" in ran.stderr) == (0, False)


def test_one_bad_file_on_the_command_line_costs_its_own_result(run, scans):
    ran = run("predict absent.png dark.png --roi full")
    assert ran.out.startswith("dark.png: ")
    assert "absent.png" in ran.error


def test_any_failure_in_a_decoder_costs_one_row(monkeypatch, two_views):
    monkeypatch.setattr(PatientFiles, "predict", lambda *_: [][0])
    assert Job(two_views)(PatientFiles("a", [])) == Answer("a", error="IndexError: list index out of range")


def test_a_crash_in_native_code_costs_one_row(tmp_path, monkeypatch):
    (tmp_path / "crashing.py").write_text(
        "import os\nfrom sonoedge.batch import Answer\n"
        "def job(patient): return os._exit(1) if patient.name == 'b' else Answer(patient.name, {'pid': os.getpid()})"
    )
    monkeypatch.syspath_prepend(tmp_path)
    answers = list(predict_all([PatientFiles(name, []) for name in "abc"], import_module("crashing").job, workers=2))
    assert [(answer.patient, "died" in answer.error) for answer in answers] == [("a", 0), ("b", 1), ("c", 0)]
    assert answers[0].result["pid"] != os.getpid()


def test_the_example_lists_whom_to_look_at(tmp_path):
    root = Path(__file__).parents[2]
    (tmp_path / "exams/张三").mkdir(parents=True)
    (tmp_path / "exams/empty.png").touch()
    with Image.open(root / "tests/sdk/stored/phantom.png") as phantom:
        for number in range(2):
            phantom.crop((107 + number, 113, 504, 380)).save(tmp_path / f"exams/张三/{number}.png")
    line = [sys.executable, root / "examples/folder_of_exams.py", "exams", "results.csv"]
    assert subprocess.check_output(line, cwd=tmp_path, text=True).startswith("'empty.png': exams/empty.png")
    rows = csv.DictReader(io.StringIO((tmp_path / "results.csv").read_text("utf-8-sig")))
    assert [(row["patient"], row["images_used"]) for row in rows] == [("empty.png", "0"), ("张三", "2")]
