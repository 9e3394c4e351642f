"""The picture of a result, as a DICOM secondary capture."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import highdicom
import numpy as np
from highdicom.base import SOPClass
from pydicom import Dataset
from pydicom.uid import generate_uid

from sonoedge.hospital.identity import UTF_8
from sonoedge.inputs.dicom_identity import MAKER
from sonoedge.manifest import Manifest
from sonoedge.render.picture import result_page, result_tiles
from sonoedge.result import Result

SERIES_NUMBER = 9001  # after the scanner's own
MAX_TILES = 48  # DICOM's rows end at 65,535
NOT_NEGATIVE = "This is not a negative result."


def make_capture(
    result: Result, manifest: Manifest, sources: Sequence[Dataset], study: str, patient_id: str
) -> SOPClass:
    """With no `study` to join, it starts one."""
    tiles = result_tiles(result, manifest.text.names)[:MAX_TILES]
    picture = result_page(for_the_record(result), manifest.text, tiles)
    now = datetime.now()
    capture = highdicom.sc.SCImage(
        np.asarray(picture),
        photometric_interpretation="RGB",
        bits_allocated=8,
        coordinate_system="PATIENT",
        study_instance_uid=study or generate_uid(None),
        series_instance_uid=generate_uid(None),
        series_number=SERIES_NUMBER,
        sop_instance_uid=generate_uid(None),
        instance_number=1,
        manufacturer=MAKER,
        patient_id=patient_id,
        study_id=None if study else MAKER,
        study_date=None if study else now.date(),
        study_time=None if study else now.time(),
        patient_orientation=("L", "P"),
        series_description=f"{MAKER} heatmap: {result.outcome}",
        specific_character_set=UTF_8,
    )
    capture.PatientOrientation, capture.Laterality = [], ""  # unknown, but highdicom insists on the first
    capture.SecondaryCaptureDeviceManufacturer = MAKER  # whoever the vendor is, so that it is never read as a scan
    capture.BurnedInAnnotation = "YES"  # a crop may hold the scanner's lettering, so an anonymiser must look at it
    if sources:
        capture.SourceImageSequence = list(map(_reference, sources))
    return capture


def for_the_record(result: Result) -> Result:
    """A result with no answer shows nothing that leans either way, which could later be read as a negative."""
    if result.label is not None:
        return result
    advice = f"{NOT_NEGATIVE} {result.advice.removeprefix(NOT_NEGATIVE).lstrip()}"
    return replace(result, probabilities=None, vote=None, advice=advice)


def _reference(source: Dataset) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = source.SOPClassUID, source.SOPInstanceUID
    return item
