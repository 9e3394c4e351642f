"""The app without its window. These also run on the phones' oldest numpy and Pillow."""

import itertools
import json
import signal
import sqlite3
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFilter

import sonoedge
from sonoedge.bundle import ASSETS, EMBEDDED
from sonoedge.inputs.clip import Clip
from sonoedge_app import language
from sonoedge_app.exam import Answer, new_code
from sonoedge_app.library import copy_of
from sonoedge_app.referral import HEIGHT, MARGIN, WIDTH, draw_referral, write_referral
from sonoedge_app.store import SCAN, Store, StoreError
from sonoedge_app.verdict import verdict_of

SAMPLE = ASSETS / "photo.jpg"
PHANTOM = Path(__file__).parents[1] / "sdk/stored/phantom.png"


def dark(image):
    return image.point(lambda level: level // 7)


def stored_bytes(clinic):
    return b"".join(path.read_bytes() for path in clinic.folder.rglob("*") if path.is_file())


def test_the_answer_is_the_sdks_own(clinic):
    clinic.bring()
    box = clinic.mark()
    wanted = clinic.library.model.predict(sonoedge.find_scan(SAMPLE), box)
    (saved,) = clinic.store.search()
    assert saved.answer == Answer(
        wanted.outcome, wanted.label, wanted.probabilities, wanted.uncertainty, [each.code for each in wanted.reasons]
    )
    assert clinic.store.manifest(saved.model).version == clinic.manifest.version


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
    exam = clinic.finished
    write_referral(clinic.store, exam, clinic.outbox)
    assert b"Baby Secret" not in stored_bytes(clinic)
    assert original.exists()
    scan = clinic.store.picture(exam, exam.shots[0], SCAN)
    assert not any(red > 200 and green < 80 for _count, (red, green, _blue) in scan.getcolors(10**6))


def test_a_file_too_small_to_search_keeps_no_banner(clinic, tmp_path):
    screen = Image.open(PHANTOM).convert("RGB").resize((240, 180))
    ImageDraw.Draw(screen).rectangle((0, 0, 240, 20), (255, 0, 0))
    screen.save(tmp_path / "small.png")
    clinic.bring(tmp_path / "small.png")
    clinic.mark()
    exam = clinic.finished
    assert [clinic.store.png(exam, exam.shots[0], name) is None for name in (SCAN, "0")] == [True, False]


def test_a_deleted_exam_leaves_no_trace(clinic):
    exam = clinic.examine(patient="Zed-99")
    png = clinic.store.png(exam, exam.shots[0], "0")
    write_referral(clinic.store, exam, clinic.outbox)
    assert b"Zed-99" in stored_bytes(clinic)
    clinic.delete(exam)
    assert not any(trace in stored_bytes(clinic) for trace in (b"Zed-99", png[100:200], b"%PDF"))


def test_poor_photos_get_their_advice_and_end_in_referral(clinic, photo):
    clinic.bring(photo(dark))
    assert "too_dark" in clinic.refusal
    clinic.bring(photo(lambda image: image.filter(ImageFilter.GaussianBlur(35))))
    assert ("blur" in clinic.refusal, clinic.finished) == (True, None)
    clinic.bring()
    clinic.mark((0.4, 0.4, 0.03, 0.03))
    verdict = verdict_of(clinic.finished, clinic.manifest)
    assert " ".join(verdict.steps) == clinic.manifest.text.keeps_failing
    assert "too small" in verdict.reasons[0]
    assert not any(clinic.originals.iterdir())


def test_another_organ_is_refused_before_the_original_goes(clinic, tmp_path):
    Image.effect_mandelbrot((200, 200), (-2, -1.5, 1, 1.5), 50).save(tmp_path / "other.png")
    clinic.bring(tmp_path / "other.png")
    clinic.mark(decide=False)
    assert (clinic.refusal, clinic.draft.exam.shots, bool(clinic.capture)) == (["wrong_input"], [], True)


def test_a_wrong_box_can_be_moved_and_counts_once(clinic):
    clinic.bring()
    for _try in range(3):
        clinic.mark((0.4, 0.4, 0.03, 0.03))
        assert (clinic.refusal, clinic.draft.failures) == (["too_small"], 1)
    clinic.mark()
    assert clinic.finished.answer.probabilities


@pytest.mark.parametrize("content", [b"", b"words", SAMPLE.read_bytes()[:9000]], ids=["empty", "text", "cut"])
def test_an_unreadable_file_clears_the_previous_result(clinic, tmp_path, content):
    clinic.examine()
    (tmp_path / "bad.jpg").write_bytes(content)
    with pytest.raises(sonoedge.InputError):
        clinic.bring(tmp_path / "bad.jpg")
    assert (clinic.finished, clinic.capture, list(clinic.originals.iterdir())) == (None, None, [])
    assert len(list(clinic.store.search())) == 1


def test_corners_set_by_hand_trim_an_export_and_keep_only_the_crop(clinic):
    clinic.bring(PHANTOM)
    clinic.adjust([[50, 60], [560, 60], [560, 430], [50, 430]])
    clinic.mark((57 / 510, 53 / 370, 397 / 510, 267 / 370))
    exam = clinic.finished
    assert exam.answer.probabilities == clinic.library.model.predict(PHANTOM, (107, 113, 397, 267)).probabilities
    assert clinic.store.picture(exam, exam.shots[0], SCAN) is None


def test_a_clip_from_a_phones_decoder_is_judged_by_its_best_frames(clinic):
    sharp = Image.open(SAMPLE).reduce(2)
    soft = sharp.filter(ImageFilter.GaussianBlur(2))
    clinic.decode = lambda _path: Clip(iter([soft, soft, soft, sharp, soft]))
    clinic.bring()
    clinic.mark()
    assert [shot.frames for shot in clinic.finished.shots] == [[3]]


def test_adding_to_an_exam_replaces_its_answer_only_once_there_is_a_new_one(clinic):
    exam = clinic.examine(patient="A-1")
    clinic.reopen(exam)
    clinic.remove(exam.shots[0])
    clinic.discard()
    assert list(clinic.store.search()) == [exam]
    clinic.reopen(exam)
    clinic.bring()
    clinic.mark((0.15, 0.2, 0.66, 0.56))
    (saved,) = clinic.store.search()
    assert (saved.patient, len(saved.shots)) == ("A-1", 2)
    assert saved.answer.probabilities != exam.answer.probabilities
    assert (saved.earlier, verdict_of(saved, clinic.manifest).cautions) == ([exam.answer], [])


def test_a_new_answer_does_not_hide_the_one_that_it_replaced(clinic):
    clinic.not_found("gallbladder")
    clinic.reopen(clinic.finished)
    clinic.bring()
    clinic.mark()
    (saved,) = clinic.store.search()
    assert "The gallbladder was not found" in verdict_of(saved, clinic.manifest).cautions[0]


@pytest.mark.parametrize(
    ("answer", "tone", "headline", "step"),
    [
        (Answer("confident", "ba", {"non_ba": 0.0, "ba": 1.0}, 0.0), "urgent", "Suggests", "Refer urgently"),
        (Answer("confident", "non_ba", {"non_ba": 1.0, "ba": 0.0}, 0.0), "clear", "Does not", "pale stools"),
        (Answer("uncertain", None, {"non_ba": 0.9, "ba": 0.1}, 0.5), "doubt", "expert's review", "not a negative"),
        (Answer("not_found", view="gallbladder"), "urgent", "not found", "Refer urgently"),
    ],
)
def test_each_ending_has_its_own_words(clinic, answer, tone, headline, step):
    verdict = verdict_of(replace(clinic.draft.exam, answer=answer), clinic.manifest)
    assert (verdict.tone, headline in verdict.headline, step in verdict.steps[0]) == (tone, True, True)
    assert not {gauge.figure for gauge in verdict.gauges} & {"90.0%", "100.0%", "0.0%"}


@pytest.mark.parametrize("tongue", ["en", "zh_CN"])
def test_the_referral_is_one_page_however_much_it_holds(clinic, tongue):
    language.use(tongue)
    exam = clinic.examine(patient="W" * 40, note="黄疸 " * 100, opinion="ba", diagnosis="ba")
    exam.shots *= 9
    assert write_referral(clinic.store, exam, clinic.outbox).read_bytes().count(b"/Type /Page\n") == 1
    page = draw_referral(clinic.store, exam).convert("L")
    assert page.crop((0, HEIGHT - MARGIN, WIDTH, HEIGHT)).getextrema() == (255, 255)
    assert page.crop((WIDTH - MARGIN + 4, 0, WIDTH, HEIGHT)).getextrema() == (255, 255)


def test_search_takes_its_words_as_text(clinic):
    exam = clinic.examine(patient="Émile'; --", note="100% 黄疸")
    for words, count in {"éMILE'; --": 1, "黄疸 100%": 1, exam.when[:10]: 1, "1%%": 0, "_": 0}.items():
        assert len(list(clinic.store.search(words))) == count


def test_a_long_history_opens_with_no_more_work_than_a_short_one(clinic):
    exam, store = clinic.examine(), clinic.store

    def steps_with(count):
        rows = ((new_code(), json.dumps(first)) for _number in range(count))
        with store.db:
            store.db.executemany("INSERT INTO exams VALUES (NULL, ?, '', ?)", rows)
        steps = itertools.count()
        store.db.set_progress_handler(lambda: next(steps) < 0, 1)
        assert len(list(store.search("", 13))) == 13
        store.draft(), store.png(exam, exam.shots[0], SCAN), store.manifest(exam.model)
        store.db.set_progress_handler(None, 1)
        return next(steps)

    first = json.loads(store.db.execute("SELECT exam FROM exams").fetchone()[0])
    assert steps_with(99) >= steps_with(9900) > 0


def test_a_newer_or_damaged_history_is_left_untouched(tmp_path):
    sqlite3.connect(tmp_path / "newer").execute("PRAGMA user_version = 2")
    (tmp_path / "damaged").write_bytes(b"not a database" * 20)
    for name, cause in (("newer", "schema version 2"), ("damaged", "Cannot open")):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=cause):
            Store(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_a_bundle_that_is_damaged_or_cannot_run_here_is_refused(clinic, embedded, tmp_path):
    (tmp_path / "cut.sono").write_bytes(EMBEDDED.read_bytes()[:100_000])
    broken = replace(embedded.manifest, graphs={"coreml": embedded.manifest.graphs["coreml"]})
    replace(embedded, manifest=broken, graphs={"coreml": b""}).write(tmp_path / "apple.sono")
    for name, error in (("cut.sono", sonoedge.BundleError), ("apple.sono", sonoedge.BackendError)):
        with pytest.raises(error):
            clinic.library.add(copy_of(tmp_path / name))
    assert clinic.library.installed() == [clinic.library.in_use]
    assert not any(clinic.library.folder.iterdir())


def test_the_chosen_model_lasts_and_its_exams_outlast_it(clinic, open_clinic, embedded, tmp_path):
    replace(embedded, manifest=replace(embedded.manifest, version="site")).write(tmp_path / "site.sono")
    clinic.switch_to(tmp_path / "site.sono")
    exam = clinic.examine()
    assert open_clinic(clinic.folder).manifest.version == "site"
    (clinic.library.folder / f"{exam.model}.sono").write_bytes(b"rotten")
    with pytest.raises(sonoedge.BundleError):
        clinic.start()
    assert (clinic.manifest.version, clinic.store.manifest(exam.model).version) == (embedded.manifest.version, "site")


def test_a_photo_taken_while_the_app_was_dead_is_taken_up(clinic, open_clinic):
    target = clinic.expect("gallbladder")
    target.write_bytes(SAMPLE.read_bytes())
    assert open_clinic(clinic.folder).capture.image


def test_a_reopened_exam_never_passes_for_a_new_one(clinic, open_clinic):
    clinic.not_found("gallbladder")
    assert not clinic.draft.is_begun
    clinic.reopen(clinic.finished)
    assert open_clinic(clinic.folder).draft.is_begun


def test_a_kill_inside_any_transaction_loses_nothing(clinic, open_clinic, tmp_path):
    earlier = clinic.examine(patient="earlier")
    script = Path(__file__).with_name("kill_each_step.py")
    report = subprocess.run([sys.executable, script, clinic.folder, SAMPLE], capture_output=True, text=True, check=True)
    reached = set()
    for status, folder in map(json.loads, report.stdout.splitlines()):
        assert status == -signal.SIGKILL
        again = open_clinic(Path(folder))
        assert list(again.store.search()) == [earlier]
        assert again.store.png(earlier, earlier.shots[0], "0")
        pending = again.draft.pending
        reached.add((pending.step, bool(pending.box)) if pending else len(again.draft.exam.shots))
        if pending:
            again.mark()
        elif again.draft.exam.shots:
            again.decide()
        else:
            continue
        assert again.finished.answer == earlier.answer
        assert not any(again.originals.iterdir())
    assert reached == {0, ("review", False), ("mark", False), ("mark", True), 1}
