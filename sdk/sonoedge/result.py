"""What a prediction returns."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from PIL import Image

from sonoedge.arrays import Floats
from sonoedge.preprocess import BILINEAR, Box

Outcome = Literal["confident", "uncertain", "unusable"]
Source = Literal["photo", "export"]

EXTENT: Any = 1  # Pillow 8.2 lacks Image.Transform

ADVICE = {
    "high_uncertainty": "The model cannot tell the findings apart here.",
    "cannot_rule_out": "The model lacks the evidence to rule the disease out.",
    "images_disagree": "The images, counted one by one, point to another finding than their average does.",
    "positive_image": "One of the images, taken alone, clearly suggests the disease.",
    "depends_on_box": "A slightly different box would not rule the disease out. Take another view, and do not redraw.",
    "too_brief": "Too few of the frames so far rule the disease out. Hold the probe still on the organ.",
    "box_too_tight": "The box seems to cut the organ. Draw it around the whole organ, with a little room on each side.",
    "box_too_loose": "The box seems much too large. Draw it around the organ alone, with a little room on each side.",
    "whole_screen": "This seems to be a whole screen, and not a crop. Draw a box around the organ alone.",
    "turned": "The picture seems to be on its side or upside down. Turn it so that the skin is at the top.",
    "wrong_input": "The box does not seem to hold the organ that this model reads. Check the scan and the box.",
    "no_organ": "The organ was not found on the scan. Mark it with a box, or scan again.",
    "no_colour": "No colour map was found on the scan. Mark it with a box, or scan again in elastography mode.",
    "no_scan": "No scan was found there. Fill the photo with the screen, and put the box on the scan.",
    "too_small": "The marked region is too small. Zoom in on the organ, or hold the phone closer.",
    "too_steep": "The photo was taken too far from the side. Hold the phone square to the screen.",
    "too_dark": "The photo is too dark. Turn the screen's brightness up, and tap the scan to set the exposure.",
    "blur": "The photo is blurred. Tap the scan to focus, and hold the phone still with both hands.",
    "glare": "Glare hides the organ. Turn the flash off, and shade the screen or move to one side.",
    "moire": "Stripes from the screen's pixels cover the organ. Move the phone a little nearer or further away.",
    "unsteady": "The phone moved too far to follow the box. Keep the whole screen in view, and hold the phone still.",
    "blank": "The marked region is blank. Put the box around the organ.",
    "invalid_output": "The model gave no valid number for this image. Try another image.",
}


@dataclass(frozen=True)
class Reason:
    """Why there is no confident answer. Codes are stable; the wording may change.

    >>> refused = model.predict(sonoedge.SAMPLE, roi=(800, 600, 9, 9))
    >>> [reason.code for reason in refused.reasons]
    ['too_small']
    """

    code: str
    advice: str

    @staticmethod
    def of(code: str) -> "Reason":
        """The reason that has this code.

        >>> sonoedge.Reason.of("blank").advice
        'The marked region is blank. ...'
        """
        return Reason(code, ADVICE[code])


@dataclass(frozen=True, eq=False)
class ImageResult:
    """One image's part in a result. An image with reasons was left out.

    >>> image = result.images[0]
    >>> image.view, image.source, image.box
    ('gallbladder', 'photo', (686, 480, 476, 354))
    """

    name: str
    view: str
    source: Source
    box: Box
    frame: int | None  # of a clip, counting decoded frames from 0
    crop: Image.Image = field(repr=False)
    reasons: tuple[Reason, ...]
    evidence: Floats | None = field(default=None, repr=False)  # the graph's coarse map for the top class
    covered: tuple[float, float, float, float] = field(default=(0, 0, 1, 1), repr=False)  # by `evidence`, in shares
    drawn_box: Box | None = field(
        default=None, repr=False
    )  # the caller's box, where its margin may pass the scan's edge

    @cached_property
    def heatmap(self) -> Floats | None:
        """Evidence for the likeliest class, from 0 to 1, with the crop's height and width.

        >>> image = result.images[0]
        >>> image.heatmap.shape == (image.crop.height, image.crop.width)
        True
        """
        # A network with no feature map gives a 1x1 one, which points at nothing.
        if self.evidence is None or self.evidence.size == 1 or not np.isfinite(self.evidence).all():
            return None
        support = np.maximum(self.evidence, 0)
        scaled = (support / (support.max() or 1)).astype(np.float32)
        start, end = np.reshape(self.covered, (2, 2))
        extent = (np.array([[0], [1]]) - start) / (end - start) * scaled.shape[::-1]
        return np.asarray(Image.fromarray(scaled).transform(self.crop.size, EXTENT, extent.ravel().tolist(), BILINEAR))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the crop and the heatmap, ready for JSON.

        >>> result.images[0].to_dict()["box"]
        [686, 480, 476, 354]
        """
        return {
            "name": self.name,
            "view": self.view,
            "source": self.source,
            "box": list(self.box),
            "frame": self.frame,
            "reasons": [asdict(reason) for reason in self.reasons],
        }


@dataclass(frozen=True)
class Provenance:
    """The software and the files that gave a result.

    >>> result.provenance.model, result.provenance.sdk == sonoedge.__version__
    ('biliary-atresia', True)
    """

    sdk: str
    model: str
    version: str  # the model's
    sha256: str  # of the bundle's file
    backend: str
    scan_locator: str  # the SHA-256 of its graph for that back end

    def to_dict(self) -> dict[str, str]:
        """Ready for JSON.

        >>> list(model.provenance.to_dict())
        ['sdk', 'model', 'version', 'sha256', 'backend', 'scan_locator']
        """
        return asdict(self)


@dataclass(frozen=True, kw_only=True)
class Result:
    """The decision for one patient. Act on `label`, never on the larger probability: uncertain is not negative.

    >>> result.outcome, result.label, sorted(result.probabilities)
    ('confident', 'ba', ['ba', 'non_ba'])
    """

    outcome: Outcome
    label: str | None = None  # only when confident
    probabilities: dict[str, float] | None = None
    uncertainty: float | None = None
    members: list[list[float]] | None = None
    weights: tuple[float, ...] = ()  # of the members, where they do not count alike
    vote: str | None = None  # where the bundle has a voting rule. It is no answer: act on `label`
    missing: tuple[str, ...] = ()  # clinical values
    reasons: tuple[Reason, ...]
    advice: str  # what to do next, in the bundle's words
    images: tuple[ImageResult, ...]
    stale: bool = False  # of a live result: no usable frame has come for two seconds
    provenance: Provenance

    @property
    def image_only(self) -> bool:
        """Whether the model did without its clinical values, because some are missing.

        >>> result.image_only, result.missing
        (False, ())
        """
        return bool(self.missing)

    @property
    def uncalibrated(self) -> dict[str, float] | None:
        """The members' mean probabilities, before calibration.

        >>> round(sum(result.uncalibrated.values()), 6)
        1.0
        """
        if self.probabilities is None or self.members is None:
            return None
        return dict(zip(self.probabilities, np.average(self.members, 0, self.weights or None).tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pixels, ready for JSON.

        >>> result.to_dict()["outcome"]
        'confident'
        """
        return {
            "outcome": self.outcome,
            "label": self.label,
            "probabilities": self.probabilities,
            "uncalibrated": self.uncalibrated,
            "uncertainty": self.uncertainty,
            "members": self.members,
            "vote": self.vote,
            "image_only": self.image_only,
            "missing": list(self.missing),
            "reasons": [asdict(reason) for reason in self.reasons],
            "advice": self.advice,
            "images": [image.to_dict() for image in self.images],
            "provenance": self.provenance.to_dict(),
        }
