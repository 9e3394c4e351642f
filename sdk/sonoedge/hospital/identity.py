"""Giving a new DICOM object the patient and study of the scanner's own."""

from contextlib import suppress
from typing import Any

from highdicom.base import SOPClass
from pydicom import DataElement, Dataset
from pydicom.datadict import dictionary_VR
from pydicom.uid import SecondaryCaptureImageStorage
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR, DA, TM, PersonName

from sonoedge.inputs.dicom.header import text, values

UTF_8 = "ISO_IR 192"
GROUPS = (0x0008, 0x0010, 0x0012, 0x0020, 0x0032, 0x0038)  # in which the patient's and the study's modules lie
ESCAPE = "\x1b"  # it starts a switch to Japanese or Korean


def file_under(dataset: SOPClass, source: Dataset) -> None:
    """Names and ids are copied as bytes, since scanners often misstate their encoding, and an archive matches bytes."""
    copy = _modern(source)
    dataset.copy_patient_and_study_information(copy)
    if _is_utf_8(_copied_text(dataset), text(source, "SpecificCharacterSet")):
        return
    dataset.SpecificCharacterSet = values(source, "SpecificCharacterSet")
    for item in dataset.get("ContentSequence", []):  # the report's own words may need more than that
        if not all(str(each.value).isascii() for each in item.iterall()):
            item.SpecificCharacterSet = UTF_8


def _is_utf_8(written: bytes, stated: str) -> bool:
    with suppress(UnicodeDecodeError):
        # In any other encoding, a name is hardly ever valid UTF-8 too. In Chinese ones it may be.
        return ESCAPE not in written.decode() and (written.isascii() or not stated.startswith("GB"))
    return False


def _copied_text(dataset: Dataset) -> bytes:
    texts = (each.value for each in dataset.iterall() if each.VR in CUSTOMIZABLE_CHARSET_VR)
    given = (each.original_string if isinstance(each, PersonName) else each for each in texts)
    return b" ".join(each for each in given if isinstance(each, bytes))


def _modern(source: Dataset) -> Dataset:
    """An archive may refuse old scanners' 11:20:00 and 1994.11.05, an anonymiser's 00000000, or a sex of "U"."""
    header = _verbatim(source, [tag for tag in source.keys() if tag.group in GROUPS])  # noqa: SIM118
    header.SOPClassUID, header.SOPInstanceUID = SecondaryCaptureImageStorage, ""
    header.pop("StudyInstanceUID", None)
    for keyword, read in (("StudyDate", DA), ("PatientBirthDate", DA), ("StudyTime", TM)):
        written = text(source, keyword).replace(":" if read is TM else ".", "").replace("-", "")
        try:
            setattr(header, keyword, read(written))
        except ValueError:
            setattr(header, keyword, None)
    sex = text(source, "PatientSex").upper()
    header.PatientSex = sex[0] if sex in ("M", "F", "O", "MALE", "FEMALE", "OTHER") else None
    return header


def _verbatim(source: Dataset, tags: list[Any]) -> Dataset:
    """Without what is private or cannot be read."""
    copy = Dataset()
    for tag in tags:
        with suppress(Exception):  # pydicom has no class of its own for a broken value
            kind = dictionary_VR(tag)
            if kind == "SQ":
                copy.add_new(tag, kind, [_verbatim(item, list(item.keys())) for item in source[tag].value])
            elif kind in CUSTOMIZABLE_CHARSET_VR:
                written = (source.get_item(tag).value or b"").rstrip(b" \0")
                # Converting would split it at a backslash, which may be half of a Chinese or Japanese character.
                copy.add(
                    DataElement(tag, kind, PersonName(written) if kind == "PN" else written, already_converted=True)
                )
            elif kind == source[tag].VR:
                copy.add_new(tag, kind, source[tag].value)
    return copy
