"""A bundle that is not the one its user trusts is refused, whichever way it is opened."""

import base64
import hashlib
import io
import json
import os
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from hypothesis import given, settings
from hypothesis import strategies as st

import sonoedge
from sonoedge import Bundle, BundleError, signing

STORED = Path(__file__).parents[1] / "sdk" / "stored"
SMALL = STORED / "format-1.sono"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("lab", "other"):
        signing.make_keys(folder / f"{name}.key", folder / f"{name}.pub")
    return folder


@pytest.fixture(scope="module")
def signed(keys):
    return Bundle.read(SMALL).signed(keys / "lab.key").to_bytes()


def parts_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zip_of(pairs):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a name that is there twice
        for name, data in pairs:
            archive.writestr(name, data)
    return file.getvalue()


def resummed(parts):
    listed = [name for name in parts if name not in ("SHA256SUMS", "SIGNATURE")]
    return {**parts, "SHA256SUMS": "".join(f"{hashlib.sha256(parts[name]).hexdigest()}  {name}\n" for name in listed)}


def swapped(parts):
    manifest = json.loads(parts["manifest.json"])
    return {**parts, "manifest.json": json.dumps({**manifest, "classes": manifest["classes"][::-1]}).encode()}


def without(parts, gone):
    return [(name, data) for name, data in parts.items() if name != gone]


@pytest.mark.parametrize("path", [*sorted(STORED.glob("*.sono")), sonoedge.EMBEDDED], ids=lambda path: path.name)
def test_every_format_is_signed_as_the_specification_says_and_still_opens(path, keys):
    data = Bundle.read(path).signed(keys / "lab.key").to_bytes()
    parts, public = parts_of(data), (keys / "lab.pub").read_bytes()
    signature = json.loads(parts.pop("SIGNATURE"))
    assert parts == parts_of(path.read_bytes())
    message = b"sonoedge bundle signature 1\n" + parts["SHA256SUMS"]
    load_pem_public_key(public).verify(bytes.fromhex(signature["signature"]), message)
    der = base64.b64decode(public.splitlines()[1])
    assert signature["key"] == der[12:].hex()
    assert Bundle.read(data).signer().replace(" ", "") == hashlib.sha256(der).hexdigest()[:32]
    assert sonoedge.load(data, trusted_keys=[keys / "other.pub", public]).manifest == Bundle.read(path).manifest


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda parts: resummed(swapped(parts)).items(), "changed after signing"),
        (lambda parts: swapped(parts).items(), "manifest.json was altered"),
        (lambda parts: without(parts, "SIGNATURE"), "nobody signed it"),
        (lambda parts: without(parts, "model.onnx"), "model.onnx is missing"),
        (lambda parts: [*parts.items(), ("extra.onnx", b"")], "does not cover"),
        (lambda parts: [*swapped(parts).items(), ("manifest.json", parts["manifest.json"])], "twice"),
        (lambda parts: {**parts, "SIGNATURE": b"[]"}.items(), "signature is damaged"),
        (lambda parts: {**parts, "TRIMMED": b"tpu"}.items(), "damaged"),
    ],
)
def test_a_signed_bundle_that_was_changed_is_refused(signed, keys, change, cause):
    Bundle.read(zip_of(parts_of(signed).items()), trusted_keys=keys / "lab.pub")  # zipping it again does no harm
    with pytest.raises(BundleError, match=cause):
        sonoedge.load(zip_of(change(parts_of(signed))), trusted_keys=[keys / "lab.pub"])


@settings(max_examples=150, deadline=None)
@given(data=st.data())
def test_no_changed_byte_changes_what_a_trusted_bundle_holds(signed, keys, data):
    changed, size = bytearray(signed), len(signed)
    place = data.draw(st.integers(0, size - 1) | st.integers(size - 1500, size - 1))  # the end has the zip's index
    changed[place] ^= data.draw(st.integers(1, 255))
    try:
        bundle = Bundle.read(changed, trusted_keys=keys / "lab.pub")
    except BundleError:
        return
    assert bundle.archive.parts == parts_of(signed)


def test_another_key_is_refused_and_named(signed, keys):
    forged = Bundle.read(zip_of(resummed(swapped(parts_of(SMALL.read_bytes()))).items())).signed(keys / "other.key")
    with pytest.raises(BundleError, match=f"{signing.fingerprints(keys / 'other.pub')[0]}, which is not trusted"):
        sonoedge.load(forged.to_bytes(), trusted_keys=[keys / "lab.pub"])
    parts = parts_of(forged.to_bytes())
    claim = {**json.loads(parts["SIGNATURE"]), "key": json.loads(parts_of(signed)["SIGNATURE"])["key"]}
    posing = Bundle.read(zip_of({**parts, "SIGNATURE": json.dumps(claim)}.items()))
    for use in (posing.signer, lambda: posing.signed(keys / "lab.key")):
        with pytest.raises(BundleError, match="does not hold"):
            use()


@pytest.mark.parametrize("trusted", [[], (), "", b"", [None], False, 0, ["absent.pub"], iter([])])
def test_keys_that_name_nobody_trust_nothing(signed, trusted):
    with pytest.raises(BundleError):
        sonoedge.load(signed, trusted_keys=trusted)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_work_as_windows_saves_them(keys, tmp_path, encoding):
    for name in ("lab.key", "lab.pub"):
        (tmp_path / name).write_text((keys / name).read_text(), encoding, newline="\r\n")
    data, public = Bundle.read(SMALL).signed(tmp_path / "lab.key").to_bytes(), tmp_path / "lab.pub"
    for trusted in (public, str(public), public.read_bytes(), [public.read_text(encoding)]):
        assert Bundle.read(data, trusted_keys=trusted).signer() == signing.fingerprints(keys / "lab.pub")[0]


def test_the_wrong_half_of_a_key_is_named_and_never_shown(signed, keys):
    secret = (keys / "lab.key").read_text()
    with pytest.raises(BundleError, match="is a private key") as refusal:
        sonoedge.load(signed, trusted_keys=[secret])
    assert secret.splitlines()[1] not in str(refusal.value)
    with pytest.raises(BundleError, match="not an Ed25519 private key"):
        Bundle.read(SMALL).signed(keys / "lab.pub")


@pytest.mark.parametrize("kept", ["lab.key", "lab.pub"])
def test_a_key_is_never_replaced(tmp_path, kept):
    (tmp_path / kept).write_text("old")
    with pytest.raises(BundleError, match="never replaced"):
        signing.make_keys(tmp_path / "lab.key", tmp_path / "lab.pub")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(kept, "old")]


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such modes")
def test_only_its_owner_can_read_a_private_key(keys):
    assert (keys / "lab.key").stat().st_mode & 0o777 == 0o600


def test_a_copy_keeps_the_signature_and_a_change_drops_it(signed):
    bundle = Bundle.read(signed)
    assert bundle.to_bytes() == signed
    changed = replace(bundle, card="Another card")
    assert changed.signer() is None
    assert "SIGNATURE" not in parts_of(changed.to_bytes())


@pytest.mark.parametrize("trim_first", [False, True])
def test_a_trimmed_bundle_is_still_trusted(keys, trim_first):
    whole, key = Bundle.read(SMALL), keys / "lab.key"
    data = (whole.trimmed("tflite").signed(key) if trim_first else whole.signed(key).trimmed("tflite")).to_bytes()
    assert [name for name in parts_of(data) if name.startswith("model.")] == ["model.tflite"]
    model = sonoedge.load(data, trusted_keys=[keys / "lab.pub"])
    assert (model.backend, list(model.manifest.graphs)) == ("tflite", ["tflite"])
    with pytest.raises(BundleError, match="no onnx graph; it has: tflite"):
        Bundle.read(data).trimmed("onnx")


@pytest.mark.parametrize("answer", [False, None, "false", object()])
def test_a_hosts_verifier_must_say_true(signed, keys, monkeypatch, answer):
    monkeypatch.setattr(signing, "_verify", signing._verify)  # to put it back afterwards
    signing.use_verifier(lambda key, signature, message: answer)
    with pytest.raises(BundleError, match="does not hold"):
        sonoedge.load(signed, trusted_keys=[keys / "lab.pub"])
