"""Telling a box around a bundle's organ from anything else."""

from sonoedge_export.wrong_input.check import WrongInputCheck, fit_check

__all__ = ["WrongInputCheck", "fit_check"]
