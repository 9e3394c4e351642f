"""Ultrasound AI that runs offline, and says when not to trust it.

The public names are those in `__all__` here, in `sonoedge.batch` and in `sonoedge.hospital`, with
`sonoedge.inputs.clip.frames` and `sonoedge.preprocess.parse_roi`. To read the source, start at `model.py`.
The examples in the docstrings continue from this one:

>>> from pathlib import Path
>>> import sonoedge
>>> model = sonoedge.load()
>>> result = model.predict(sonoedge.SAMPLE, roi=(686, 480, 476, 354))
"""

import logging

from sonoedge.backends import Backend, use_runtime
from sonoedge.bundle import EMBEDDED, SAMPLE, Bundle
from sonoedge.capture import Capture
from sonoedge.cases.ids import id_fault
from sonoedge.clinical import read_value
from sonoedge.errors import BackendError, BundleError, CasesError, Error, InputError
from sonoedge.files import write_whole
from sonoedge.inputs.clip import Clip
from sonoedge.inputs.own_decoder import file_kind, frame_times
from sonoedge.live import Live
from sonoedge.live.running_result import Status
from sonoedge.manifest import Manifest, Text
from sonoedge.model import Model, load
from sonoedge.preprocess import Roi
from sonoedge.protocol import Advice, advise
from sonoedge.regions.inputs import StoredCrop
from sonoedge.render.wording import percent
from sonoedge.result import ImageResult, Outcome, Provenance, Reason, Result, Source
from sonoedge.screen.scan import Scan, find_scan
from sonoedge.signing import fingerprints, use_verifier
from sonoedge.spreadsheet import write_rows
from sonoedge.version import __version__

__all__ = [
    "EMBEDDED",
    "SAMPLE",
    "Advice",
    "Backend",
    "BackendError",
    "Bundle",
    "BundleError",
    "Capture",
    "CasesError",
    "Clip",
    "Error",
    "ImageResult",
    "InputError",
    "Live",
    "Manifest",
    "Model",
    "Outcome",
    "Provenance",
    "Reason",
    "Result",
    "Roi",
    "Scan",
    "Source",
    "Status",
    "StoredCrop",
    "Text",
    "__version__",
    "advise",
    "file_kind",
    "find_scan",
    "fingerprints",
    "frame_times",
    "id_fault",
    "load",
    "percent",
    "read_value",
    "use_runtime",
    "use_verifier",
    "write_rows",
    "write_whole",
]

# Silent until the host program configures logging. No record may hold a file's name, an id, a value or an outcome.
logging.getLogger(__name__).addHandler(logging.NullHandler())
