"""A result as a DICOM measurement report (TID 1500)."""

from collections.abc import Sequence

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from sonoedge.hospital.capture import SERIES_NUMBER, for_the_record
from sonoedge.hospital.equipment import Equipment
from sonoedge.inputs.dicom_identity import MAKER
from sonoedge.manifest import Manifest
from sonoedge.render import wording
from sonoedge.result import Result

SCHEME = "99SONOEDGE"  # DICOM keeps names that start with 99 for private codes
MAX_MEANING = 64
ULTRASOUND = Code("16310003", "SCT", "Diagnostic ultrasonography")
EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")


def make_report(
    result: Result, manifest: Manifest, capture: Dataset, sources: Sequence[Dataset], equipment: Equipment
) -> sr.ComprehensiveSR:
    result = for_the_record(result)
    device = sr.DeviceObserverIdentifyingAttributes(
        generate_uid(entropy_srcs=["\\".join((equipment.manufacturer, equipment.device, equipment.serial_number))]),
        name=equipment.device,
        manufacturer_name=equipment.manufacturer,
        serial_number=equipment.serial_number or None,
    )
    origin = [f"{name}={value}" for name, value in result.provenance.to_dict().items()]
    group = sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(generate_uid(None), manifest.name),
        algorithm_id=sr.AlgorithmIdentification(manifest.name, manifest.version or "unversioned", origin),
        measurements=_measurements(result),
        qualitative_evaluations=[sr.QualitativeEvaluation(*pair) for pair in _evaluations(result, manifest)],
        source_images=[sr.SourceImageForMeasurementGroup(image.SOPClassUID, image.SOPInstanceUID) for image in sources],
    )
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedure_reported=ULTRASOUND,
        imaging_measurements=[group],
    )
    lines = [
        wording.headline(result, manifest.text),
        *wording.notes(result, manifest.text, True),
        wording.RESEARCH_ONLY,
    ]
    summary = sr.ContainerContentItem(EVALUATIONS, relationship_type="CONTAINS")
    summary.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(codes.DCM.Comment, "\r\n".join(lines), "CONTAINS")]
    )
    content[0].ContentSequence.append(summary)
    report = sr.ComprehensiveSR(
        [capture, *sources],
        content[0],
        series_instance_uid=generate_uid(None),
        series_number=SERIES_NUMBER + 1,
        sop_instance_uid=generate_uid(None),
        instance_number=1,
        manufacturer=MAKER,
        is_complete=True,
        series_description=f"{MAKER} report: {result.outcome}",
    )
    scheme = Dataset()
    scheme.CodingSchemeDesignator, scheme.CodingSchemeResponsibleOrganization = SCHEME, MAKER
    scheme.CodingSchemeName = "sonoedge outcomes, reasons and model classes"
    report.CodingSchemeIdentificationSequence = [*report.get("CodingSchemeIdentificationSequence", []), scheme]
    return report


def _evaluations(result: Result, manifest: Manifest) -> list[tuple[Code, Code]]:
    pairs = [(_code("outcome"), _code(result.outcome))]
    if result.label is not None:
        pairs.append((_code("label"), _code(result.label, manifest.text.findings.get(result.label))))
    pairs += [(_code("reason"), _code(reason.code)) for reason in result.reasons]
    return pairs + [(_code("missing"), _code(name, manifest.text.names.get(name))) for name in result.missing]


def _measurements(result: Result) -> list[sr.Measurement]:
    numbers = {f"probability_{name}": share for name, share in (result.probabilities or {}).items()}
    if result.uncertainty is not None:
        numbers["uncertainty"] = result.uncertainty
    return [sr.Measurement(_code(name), round(number, 6), codes.UCUM.NoUnits) for name, number in numbers.items()]


def _code(value: str, meaning: str | None = None) -> Code:
    """Words that are too long for DICOM are replaced by the code, as a sentence cut short may say the opposite."""
    fits = meaning and len(meaning.encode()) <= MAX_MEANING and "\\" not in meaning
    return Code(value, SCHEME, meaning if meaning and fits else value.replace("_", " ")[:MAX_MEANING])
