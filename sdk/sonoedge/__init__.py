"""Ultrasound AI that runs offline, and says when not to trust it."""

from sonoedge.errors import BackendError, BundleError, CasesError, Error, InputError
from sonoedge.inputs.clip import Clip
from sonoedge.live import Live
from sonoedge.live.running_result import Status
from sonoedge.model import Model, load
from sonoedge.regions.inputs import StoredCrop
from sonoedge.result import ImageResult, Reason, Result
from sonoedge.screen.scan import Scan, find_scan

__all__ = [
    "BackendError",
    "BundleError",
    "CasesError",
    "Clip",
    "Error",
    "ImageResult",
    "InputError",
    "Live",
    "Model",
    "Reason",
    "Result",
    "Scan",
    "Status",
    "StoredCrop",
    "find_scan",
    "load",
]
