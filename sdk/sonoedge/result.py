"""What a prediction returns."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.preprocess import BILINEAR, Box

Outcome = Literal["confident", "uncertain", "unusable"]

ADVICE = {
    "high_uncertainty": "The model cannot tell the findings apart here.",
    "cannot_rule_out": "The model lacks the evidence to rule the disease out.",
    "images_disagree": "Most images point to another finding than their average does.",
    "positive_image": "One of the images, taken alone, clearly suggests the disease.",
    "wrong_input": "The box does not seem to hold the organ that this model reads. Check the scan and the box.",
    "no_scan": "No scan was found there. Fill the photo with the screen, and put the box on the scan.",
    "too_small": "The marked region is too small. Zoom in on the organ, or hold the phone closer.",
    "too_steep": "The photo was taken too far from the side. Hold the phone square to the screen.",
    "too_dark": "The photo is too dark. Turn the screen's brightness up, and tap the scan to set the exposure.",
    "blur": "The photo is blurred. Tap the scan to focus, and hold the phone still with both hands.",
    "glare": "Glare hides the organ. Turn the flash off, and shade the screen or move to one side.",
    "moire": "Stripes from the screen's pixels cover the organ. Move the phone a little nearer or further away.",
    "blank": "The marked region is blank. Put the box around the organ.",
    "invalid_output": "The model gave no valid number for this image. Try another image.",
}


@dataclass(frozen=True)
class Reason:
    """Why there is no confident answer. Codes are stable; the wording may change."""

    code: str
    advice: str

    @staticmethod
    def of(code: str) -> "Reason":
        return Reason(code, ADVICE[code])


@dataclass(frozen=True, eq=False)
class ImageResult:
    """One image's part in a result. An image with reasons was left out."""

    name: str
    view: str
    source: str  # "photo" or "export"
    box: Box
    crop: Image.Image = field(repr=False)
    reasons: tuple[Reason, ...]
    evidence: Floats | None = field(default=None, repr=False)  # the graph's coarse map for the top class

    @cached_property
    def heatmap(self) -> Floats | None:
        """Evidence for the likeliest class, from 0 to 1, with the crop's height and width."""
        if self.evidence is None:
            return None
        support = np.maximum(self.evidence, 0)
        scaled = (support / (support.max() or 1)).astype(np.float32)
        return np.asarray(Image.fromarray(scaled).resize(self.crop.size, BILINEAR))

    def to_dict(self) -> dict[str, Any]:
        reasons = [asdict(reason) for reason in self.reasons]
        return {"name": self.name, "view": self.view, "source": self.source, "box": list(self.box), "reasons": reasons}


@dataclass(frozen=True)
class Result:
    """The decision for one patient."""

    outcome: Outcome
    label: str | None  # only when confident
    probabilities: dict[str, float] | None
    uncertainty: float | None
    members: list[list[float]] | None
    reasons: tuple[Reason, ...]
    advice: str  # what to do next, in the bundle's words
    images: tuple[ImageResult, ...]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pixels, ready for JSON."""
        return {
            "outcome": self.outcome,
            "label": self.label,
            "probabilities": self.probabilities,
            "uncertainty": self.uncertainty,
            "members": self.members,
            "reasons": [asdict(reason) for reason in self.reasons],
            "advice": self.advice,
            "images": [image.to_dict() for image in self.images],
        }
