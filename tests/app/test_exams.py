"""One visit, without a screen. These also run on the phones' oldest numpy and Pillow."""

import sqlite3
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFilter

import sonoedge
from sonoedge import EMBEDDED, SAMPLE, Clip
from sonoedge_app.records import Answer, Patient
from sonoedge_app.storage.history import SCAN, History, HistoryError
from sonoedge_app.storage.models import copy_of

PHANTOM = Path(__file__).parents[1] / "sdk/stored/phantom.png"


def stored_bytes(clinic):
    return b"".join(path.read_bytes() for path in clinic.folder.rglob("*") if path.is_file())


def test_the_answer_is_the_sdks_own(clinic):
    visit = clinic.bring()
    box = [share * side for share, side in zip((0.17, 0.24, 0.63, 0.5), visit.capture.image.size * 2, strict=True)]
    clinic.mark()
    wanted, saved = clinic.models.model.predict(sonoedge.find_scan(SAMPLE), box), clinic.conclude()
    assert saved.answer == Answer(
        wanted.outcome, wanted.label, wanted.probabilities, wanted.uncertainty, [each.code for each in wanted.reasons]
    )
    assert clinic.history.manifest(saved.model).version == clinic.manifest.version


def test_nothing_of_the_original_stays_but_its_scan(clinic, photo):
    def with_banner(image):
        ImageDraw.Draw(image).rectangle((640, 250, 800, 290), (255, 0, 0))  # on the screen, above the scan
        return image

    exif = Image.Exif()
    exif[0x010E] = "Baby Secret"
    original = photo(with_banner, exif=exif.tobytes())
    clinic.bring(original)
    assert b"Baby Secret" in stored_bytes(clinic)
    clinic.mark()
    exam = clinic.conclude()
    assert b"Baby Secret" not in stored_bytes(clinic)
    assert original.exists()
    scan = clinic.history.picture(exam, exam.shots[0], SCAN)
    assert not any(red > 200 and green < 80 for _count, (red, green, _blue) in scan.getcolors(10**6))


def test_a_file_too_small_to_search_keeps_only_its_crop(clinic, tmp_path):
    Image.open(PHANTOM).convert("RGB").resize((240, 180)).save(tmp_path / "small.png")
    exam = clinic.examine(tmp_path / "small.png")
    assert [clinic.history.png(exam, exam.shots[0], name) is None for name in (SCAN, "0")] == [True, False]


def test_a_deleted_patient_leaves_no_trace(clinic):
    exam = clinic.examine(patient=Patient(name="Zed-99"))
    png = clinic.history.png(exam, exam.shots[0], "0")
    (clinic.outbox / "referral.pdf").write_text("Zed-99")
    clinic.delete(clinic.case(exam).patient, exam)
    assert not any(trace in stored_bytes(clinic) for trace in (b"Zed-99", b"zed99", png[100:200]))


def test_poor_photos_get_their_reasons_and_never_end_in_green(clinic, photo):
    assert "too_dark" in clinic.bring(photo(lambda image: image.point(lambda level: level // 7))).refusal
    assert clinic.bring(photo(lambda image: image.filter(ImageFilter.GaussianBlur(35)))).refusal
    exam = clinic.conclude()
    assert (exam.answer.ending, clinic.case(exam).plan.tone) == ("keeps_failing", "doubt")
    assert not any(clinic.originals.iterdir())


def test_another_organ_is_refused_before_the_original_goes(clinic, tmp_path):
    Image.effect_mandelbrot((200, 200), (-2, -1.5, 1, 1.5), 50).save(tmp_path / "other.png")
    visit = clinic.bring(tmp_path / "other.png")
    assert (clinic.mark(), visit.exam.shots, bool(visit.capture), bool(visit.pending.box)) == (False, [], True, True)


def test_a_wrong_box_can_be_moved_and_counts_once_but_is_recorded(clinic):
    visit = clinic.bring()
    for _try in range(3):
        clinic.mark((0.4, 0.4, 0.03, 0.03))
        assert (visit.refusal, visit.draft.failures) == (["too_small"], 1)
    clinic.mark()
    assert clinic.conclude().refusals == ["too_small"] * 3


@pytest.mark.parametrize("content", [b"", b"words", SAMPLE.read_bytes()[:9000]], ids=["empty", "text", "cut"])
def test_an_unreadable_file_leaves_the_photo_that_it_was_to_replace(clinic, tmp_path, content):
    visit = clinic.bring()
    pending = visit.pending
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(sonoedge.InputError):
        clinic.bring(tmp_path / "bad.jpg")
    assert (visit.pending, [path.name for path in clinic.originals.iterdir()]) == (pending, [pending.file])


def test_corners_set_by_hand_trim_an_export_and_keep_only_the_crop(clinic):
    clinic.bring(PHANTOM).adjust([[50, 60], [560, 60], [560, 430], [50, 430]])
    clinic.mark((57 / 510, 53 / 370, 397 / 510, 267 / 370))
    exam = clinic.conclude()
    assert exam.answer.probabilities == clinic.models.model.predict(PHANTOM, (107, 113, 397, 267)).probabilities
    assert clinic.history.picture(exam, exam.shots[0], SCAN) is None


def test_a_picture_on_its_side_is_turned_with_its_box(clinic, tmp_path):
    upright = Image.open(PHANTOM).resize((240, 180))
    upright.rotate(90, expand=True).save(tmp_path / "turned.png")
    visit = clinic.bring(tmp_path / "turned.png")
    visit.pending.box = [43, 48, 90, 151]
    visit.rotate()
    assert visit.capture.image.convert("L").tobytes() == upright.convert("L").tobytes()
    assert visit.pending.box == pytest.approx([41, 43, 151, 90])


def test_a_clip_from_a_phones_decoder_is_judged_by_its_best_frames(clinic):
    sharp = Image.open(SAMPLE).reduce(2)
    soft = sharp.filter(ImageFilter.GaussianBlur(2))
    clinic.decode = lambda _path: Clip(iter([soft, soft, soft, sharp, soft]))
    assert [image.frames for image in clinic.examine().shots] == [[3]]


def test_a_newer_or_damaged_history_is_left_untouched(tmp_path):
    sqlite3.connect(tmp_path / "newer").execute("PRAGMA user_version = 99")
    (tmp_path / "damaged").write_bytes(b"not a database" * 20)
    for name, cause in (("newer", "schema version 99"), ("damaged", "Cannot open")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(HistoryError, match=cause):
            History(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_bundle_that_is_damaged_or_cannot_run_here_is_refused(clinic, embedded, tmp_path):
    (tmp_path / "cut.sono").write_bytes(EMBEDDED.read_bytes()[:100_000])
    broken = replace(embedded.manifest, graphs={"coreml": embedded.manifest.graphs["coreml"]})
    replace(embedded, manifest=broken, graphs={"coreml": b""}).write(tmp_path / "apple.sono")
    for name, error in (("cut.sono", sonoedge.BundleError), ("apple.sono", sonoedge.BackendError)):
        with pytest.raises(error):
            clinic.models.add(copy_of(tmp_path / name))
    assert clinic.models.installed() == [clinic.models.in_use]
    assert not any(clinic.models.folder.iterdir())


def test_the_chosen_model_lasts_and_its_visits_outlast_it(clinic, open_clinic, embedded, tmp_path):
    replace(embedded, manifest=replace(embedded.manifest, version="site")).write(tmp_path / "site.sono")
    clinic.switch_to(tmp_path / "site.sono")
    exam = clinic.examine(None)
    assert open_clinic(clinic.folder).manifest.version == "site"
    (clinic.models.folder / f"{exam.model}.sono").write_bytes(b"rotten")
    with pytest.raises(sonoedge.BundleError):
        clinic.start()
    assert (clinic.manifest.version, clinic.history.manifest(exam.model).version) == (embedded.manifest.version, "site")


def test_a_photo_taken_while_the_app_was_dead_is_taken_up(clinic, open_clinic):
    clinic.admit().expect("gallbladder").write_bytes(SAMPLE.read_bytes())
    assert open_clinic(clinic.folder).visit.capture.image


def test_a_kill_inside_any_transaction_loses_nothing(clinic, open_clinic, killed):
    earlier, reached = clinic.examine(), set()
    for folder in killed("examine", clinic.folder, SAMPLE):
        again = open_clinic(folder)
        assert list(again.history.exams()) == [earlier]
        assert again.history.png(earlier, earlier.shots[0], "0")
        visit = again.visit
        stage = "boxed" if visit and visit.capture and visit.pending.box else "photo" if visit and visit.capture else ""
        reached.add(stage or (len(visit.exam.shots) if visit else 0))
        if stage:
            again.mark()
        if visit and visit.exam.shots:
            assert again.conclude().answer == earlier.answer
        assert not any(again.originals.iterdir())
    assert reached == {0, "photo", "boxed", 1}
