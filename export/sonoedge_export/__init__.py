"""The lab side of sonoedge: train, compress, convert, calibrate and evaluate."""

from sonoedge_export.api import calibrate, check, evaluate, export, train
from sonoedge_export.member import Member

__all__ = ["Member", "calibrate", "check", "evaluate", "export", "train"]
