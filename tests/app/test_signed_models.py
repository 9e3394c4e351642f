import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

import sonoedge
from sonoedge import Bundle, BundleError, signing
from sonoedge_app.storage import models
from sonoedge_app.storage.models import copy_of
from sonoedge_app.workflow.clinic import Clinic


@pytest.fixture
def files(tmp_path, toy):
    """The toy model, signed by a lab and by another, and one that claims the lab's key."""
    claims = {}
    for name in ("lab", "other"):
        signing.make_keys(tmp_path / f"{name}.key", tmp_path / f"{name}.pub")
        (signed := Bundle.read(toy).signed(tmp_path / f"{name}.key")).write(tmp_path / f"{name}.sono")
        claims[name] = json.loads(signed.archive.parts["SIGNATURE"])
    with zipfile.ZipFile(shutil.copy(toy, tmp_path / "posing.sono"), "a") as archive:
        archive.writestr("SIGNATURE", json.dumps({**claims["other"], "key": claims["lab"]["key"]}))
    return tmp_path


def imported(phone, path):
    phone.act(phone.navigator.starting)
    phone.tap("More", "Models", "Import a .sono file")
    phone.give(path)
    return phone.words


def test_the_card_says_who_signed_the_model_or_that_nobody_did(open_phone, files, toy):
    phone, (lab,) = open_phone(), sonoedge.fingerprints(files / "lab.pub")
    assert "Nobody signed this model" in imported(phone, toy)
    assert "came with the app" in imported(phone, sonoedge.EMBEDDED)
    assert "a key that this app does not know" in imported(phone, files / "lab.sono")
    assert lab in phone.words
    assert "changed after signing" in imported(phone, files / "posing.sono")
    assert lab not in phone.words


def test_the_list_tells_a_copy_from_the_model_that_came_with_the_app(open_phone, embedded, tmp_path):
    (copy := embedded.trimmed("onnx")).write(tmp_path / "copy.sono")
    imported(phone := open_phone(), tmp_path / "copy.sono")
    phone.tap("Back")
    assert (phone.words.count("Came with the app"), f"Imported, {copy.sha256[:8]}" in phone.words) == (1, True)


def test_a_build_with_keys_takes_only_what_they_signed(open_phone, files, toy, monkeypatch):
    phone = open_phone()
    imported(phone, toy)
    phone.tap("Use this model")
    monkeypatch.setattr(models, "OWNERS_KEYS", files / "lab.pub")  # an update brings the keys
    phone.act(phone.navigator.starting)
    store = phone.navigator.context.clinic.models
    assert ("nobody signed it" in phone.words, store.in_use) == (True, store.embedded)
    phone.tap("OK")
    for name, words in {"other": "not trusted", "posing": "does not hold", "lab": "that this app trusts"}.items():
        assert words in imported(phone, files / f"{name}.sono")
    assert len(list(store.folder.iterdir())) == 2


def test_keys_on_the_command_line_limit_a_desktop_but_never_widen_a_build(files, monkeypatch):
    def add(name):
        return Clinic(files / "app", Path, [files / "other.pub"]).models.add(copy_of(files / f"{name}.sono"))

    assert add("other")
    with pytest.raises(BundleError, match="not trusted"):
        add("lab")
    monkeypatch.setattr(models, "OWNERS_KEYS", files / "lab.pub")
    with pytest.raises(BundleError, match="not trusted"):
        add("other")


def test_a_phone_build_takes_public_keys_and_refuses_a_private_one(files):
    def gather(*names):
        keys, mobile = " ".join(str(files / name) for name in names), Path(__file__).parents[2] / "mobile_app"
        line = ["make", "-s", "-C", mobile, "sources", f"BUILD={files}", f"KEYS={keys}"]
        return subprocess.run(line, capture_output=True, text=True)

    assert not gather("lab.pub", "other.pub").returncode
    shipped = files / "app/sonoedge_app/assets" / models.OWNERS_KEYS.name
    assert sonoedge.fingerprints(shipped) == sonoedge.fingerprints([files / "lab.pub", files / "other.pub"])
    assert "not a public key" in gather("lab.key").stdout
    assert not shipped.exists()
