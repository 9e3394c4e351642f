"""To a new phone, and onto one that has patients of its own."""

import hashlib
import io
import zipfile
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sonoedge import InputError
from sonoedge_app.platforms.desktop import Desktop
from sonoedge_app.records import REFERRED, Patient
from sonoedge_app.storage import backup

PHRASE = "été long rains"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(backup, "ROUNDS", 10)


def back_up(clinic):
    return backup.write_backup(clinic.models, Desktop(), PHRASE, clinic.outbox)


def restore(path, clinic, phrase=PHRASE):
    return backup.restore(path, clinic.models, Desktop(), phrase, clinic.outbox)


def everything(clinic):
    return {
        table: set(clinic.history.db.execute(f"SELECT * FROM {table}")) for table in ("exams", "patients", "pictures")
    }


def test_a_new_phone_gets_everything_but_the_pin(screening, scan, open_clinic, tmp_path):
    screening.examine(scan("positive"), Patient(name="Secret Name"))
    for name in ("pin", "clinic"):
        screening.history.set(name, "Riverside")
    path, new = back_up(screening), open_clinic(tmp_path / "new")
    assert (b"Secret" in path.read_bytes(), list(screening.outbox.iterdir())) == (False, [path])
    assert [restore(path, new, "e\u0301te\u0301 long rains"), restore(path, new)] == [1, 0]
    assert everything(new) == everything(screening)
    assert (new.history.setting("clinic"), new.history.setting("pin")) == ("Riverside", "")
    assert screening.models.in_use in new.models.installed()


def test_the_file_is_as_the_manual_describes_it(screening):
    data = back_up(screening).read_bytes()
    assert data[:18] == b"sonoedge backup 1\n"
    key = hashlib.pbkdf2_hmac("sha256", PHRASE.encode(), data[18:34], int.from_bytes(data[34:38], "big"))
    plain = AESGCM(key).decrypt(bytes(11) + b"\1", data[38:], None)
    assert "history.sqlite" in zipfile.ZipFile(io.BytesIO(plain)).namelist()


def test_two_phones_that_went_their_own_ways_merge_without_loss(screening, scan, open_clinic, tmp_path, wait):
    exam, other = screening.examine(scan("negative"), Patient(name="Ama")), open_clinic(tmp_path / "other")
    restore(back_up(screening), other)
    other.models.use(screening.models.in_use)
    wait(minutes=1)
    other.add_to(exam, scan("positive"))
    other.follow_up(other.case(exam), "referral", REFERRED)
    other.history.update(replace(other.case(exam).patient, contact="111", note="far away"))
    other.examine(None, Patient(name="Theirs"))
    wait(minutes=1)
    screening.history.update(replace(screening.case(exam).patient, contact="222"), replace(exam, note="newer"))
    assert (restore(back_up(other), screening), restore(back_up(screening), other)) == (1, 0)
    for clinic in (screening, other):
        case = clinic.case(exam)
        (merged,), patient = case.exams, case.patient
        assert (case.plan.tone, case.is_awaited, len(merged.shots), merged.note) == ("urgent", True, 2, "newer")
        assert (patient.contact, patient.former, patient.note) == ("222", ["111"], "far away")
        clinic.history.check_crops(merged)


def test_a_wrong_passphrase_or_a_changed_file_changes_nothing(screening, open_clinic, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "SEGMENT", 4096)
    screening.examine(None)
    whole, new, path = back_up(screening).read_bytes(), open_clinic(tmp_path / "new"), tmp_path / "given"
    two = 38 + 2 * (4096 + 16)
    attempts = [
        (whole, "wrong passphrase", "passphrase is wrong"),
        (whole[:two], PHRASE, "cut short"),
        (whole[: two + 3], PHRASE, "cut short"),
        (whole[:38], PHRASE, "damaged"),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], PHRASE, "damaged"),
        (whole[:34] + b"\xff" * 4 + whole[38:], PHRASE, "not a backup"),
        (b"", PHRASE, "not a backup"),
    ]
    for data, phrase, cause in attempts:
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            restore(path, new, phrase)
    assert (new.history.search(), list(new.outbox.iterdir())) == ([], [])
    with pytest.raises(InputError, match="at least"):
        backup.write_backup(new.models, Desktop(), "short", new.outbox)


def test_a_kill_inside_a_restore_leaves_the_history_as_it_was(screening, scan, open_clinic, tmp_path, killed):
    for result in ("positive", "negative"):
        screening.examine(scan(result))
    path, new = back_up(screening), open_clinic(tmp_path / "new")
    new.examine(None)
    folders = killed("restore", new.folder, path, PHRASE)
    assert len(folders) > 3
    for again in map(open_clinic, folders):
        assert (everything(again), list(again.outbox.iterdir())) == (everything(new), [])
        assert restore(path, again) == 2
