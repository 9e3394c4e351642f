"""What made a DICOM object: the vendor's device, and the software and model inside it."""

import re
from dataclasses import asdict, dataclass

from pydicom import Dataset

from sonoedge.errors import InputError
from sonoedge.inputs.dicom_identity import MAKER
from sonoedge.result import Provenance

MAX_LENGTH = 64
# An object keeps its patient's character set, and only ASCII reads the same in all of them. A backslash parts values.
UNWRITABLE = re.compile(r"[^ -\[\]-~]")


@dataclass(frozen=True)
class Equipment:
    """Your product, as an archive should list it. Each part is up to 64 ASCII characters.

    >>> from sonoedge.hospital import Equipment
    >>> Equipment("Example Medical", "Pocket 2", serial_number="0042", software_version="3.1").device
    'Pocket 2'
    """

    manufacturer: str = MAKER
    device: str = MAKER
    serial_number: str = ""
    software_version: str = ""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, str) or len(value) > MAX_LENGTH or UNWRITABLE.search(value):
                raise InputError(
                    f"DICOM cannot hold the {name.replace('_', ' ')} {value!r:.80}. "
                    "Use up to 64 ASCII characters, with no backslash."
                )
        if not (self.manufacturer.strip() and self.device.strip()):
            raise InputError("The manufacturer or the device is blank. Name both, or leave them out.")


def describe(dataset: Dataset, equipment: Equipment, provenance: Provenance) -> None:
    dataset.Manufacturer, dataset.ManufacturerModelName = equipment.manufacturer, equipment.device
    if equipment.serial_number:
        dataset.DeviceSerialNumber = equipment.serial_number
    model, locator = f"{provenance.model} {provenance.version}", f"scan locator {provenance.scan_locator[:16]}"
    sdk = f"{MAKER} {provenance.sdk}"
    versions = [equipment.software_version, sdk, model, provenance.sha256, provenance.backend, locator]
    dataset.SoftwareVersions = [UNWRITABLE.sub("?", each)[:MAX_LENGTH] for each in versions if each]
