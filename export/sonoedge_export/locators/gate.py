"""Saving an organ locator in each format. Every file must draw PyTorch's boxes on real scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from sonoedge.arrays import Flags, Floats, Pixels
from sonoedge.cases.masks import box_of
from sonoedge.preprocess import Box
from sonoedge.regions.organ import OUTPUT, detect
from sonoedge_export.compress.annotate import Exemptions
from sonoedge_export.compress.layers import trace
from sonoedge_export.compress.quantize import Quantization
from sonoedge_export.console import say
from sonoedge_export.console.tables import TextTable
from sonoedge_export.errors import GateError
from sonoedge_export.evaluation.located import iou
from sonoedge_export.gate.convert import SavedGraph, Variant, convert_and_compare
from sonoedge_export.locators.network import Segmenter
from sonoedge_export.recipe import GateSection

FINE = 1000, 1000  # boxes are compared at this size, so that rounding to pixels plays no part


@dataclass(frozen=True)
class LocatorReport:
    files: list[SavedGraph]
    table: TextTable


class LocatorGate:
    def __init__(self, view: str, network: Segmenter, threshold: float, outlined: Pixels, limits: GateSection) -> None:
        """`outlined` is [image, row, column, (scan, mask)], of calibration patients."""
        self.view, self.network, self.threshold, self.limits = view, network.eval(), threshold, limits
        self.scans = np.ascontiguousarray(outlined[..., :1])
        with torch.no_grad():
            maps = torch.cat([network(scan)[OUTPUT] for scan in torch.from_numpy(self.scans).split(1)]).numpy()
        if not np.isfinite(maps).all():
            raise GateError(f"The {view} locator gives NaN or infinity in PyTorch itself. Train it again.")
        self.reference = self._boxes(maps)
        self._check_use(outlined[..., 1] > 127)

    def save(self, names: Sequence[str], precision: str, samples: Pixels | None) -> LocatorReport:
        """Return files that all pass, or raise. `samples` set the INT8 ranges; other precisions have none."""
        done = convert_and_compare(self._variants(samples), names, precision, (self.scans,), self._compare)
        if done.failures:
            remedy = "Leave that format out" if precision == "fp32" else "Try --precision fp32"
            raise GateError(
                f"Nothing was written, as the gate failed. {done.failures[0]}. {remedy}, or {self._opt_out}."
            )
        rows = [
            [file.name, f"{len(file.saved) / 1e6:.2f}", f"{agreement:.3f}", "pass"]
            for file, agreement in zip(done.files, done.measures, strict=True)
        ]
        title = f"The {self.view} locator as {precision.upper()}{done.repair}, on {len(self.scans)} calibration images"
        return LocatorReport(
            done.files, TextTable(title, ["Format", "MB", "Mean IoU with PyTorch's boxes", "Gate"], rows)
        )

    def _compare(self, file: SavedGraph, _: object) -> tuple[float, list[str]]:
        agreement, least = _mean_iou(self._boxes(file.outputs[OUTPUT]), self.reference), self.limits.locator_agreement
        failure = f"the {self.view} locator's boxes have a mean IoU of {agreement:.3f} with PyTorch's, under {least:g}"
        return agreement, [failure] if agreement < least else []

    def _variants(self, samples: Pixels | None) -> Iterator[Variant]:
        graph = trace(self.network.requires_grad_(False), torch.from_numpy(self.scans[:1]).float())
        if samples is None:
            yield Variant(graph)
            return
        say(f"Quantizing the {self.view} locator on {len(samples)} images")
        quantization = Quantization(graph, samples)
        yield Variant(quantization.build())
        say("Repairing: its weights stay INT8, and it computes in float.")
        yield Variant(quantization.build(Exemptions(frozenset(quantization.rounded))), ", repaired to compute in float")

    def _check_use(self, masks: Flags) -> None:
        """A locator that has not learnt would have the model judge the wrong tissue, in silence."""
        scale = np.tile(np.divide(FINE, masks.shape[:0:-1]), 2)
        pairs = [(box, box_of(mask) * scale) for box, mask in zip(self.reference, masks, strict=True) if mask.any()]
        if pairs and (overlap := _mean_iou(*zip(*pairs, strict=True))) < self.limits.locator_iou:
            raise GateError(
                f"Nothing was written: the {self.view} locator's boxes have a mean IoU of {overlap:.2f} with the "
                f"calibration masks', which is under {self.limits.locator_iou:g}. Give it more masks or steps, "
                f"or {self._opt_out}."
            )

    def _boxes(self, maps: Floats) -> list[Box | None]:
        detections = (detect(each[0], self.threshold, FINE) for each in maps)
        return [detection.box if detection else None for detection in detections]

    @property
    def _opt_out(self) -> str:
        return f"set enabled = false under [views.{self.view}.locator]"


def _mean_iou(given: Sequence[Box | None], wanted: Sequence[Box | None]) -> float:
    """Two that both see nothing agree."""
    pairs = zip(given, wanted, strict=True)
    return float(np.mean([one is other if one is None or other is None else iou(one, other) for one, other in pairs]))
