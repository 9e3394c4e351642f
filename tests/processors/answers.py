"""Print as JSON what the SDK answers on this processor. Usage: answers.py BACKEND PHOTO BOX [CROP ...]"""

import json
import sys
from pathlib import Path

from PIL import Image, ImageOps

import sonoedge
from sonoedge.preprocess import parse_roi

PHANTOM, BOX = Path(__file__).parents[1] / "sdk/stored/phantom.png", (107, 113, 397, 267)


def describe(result):
    return {
        "decision": [result.outcome, result.label, [reason.code for reason in result.reasons]],
        "probabilities": list((result.probabilities or {}).values()),
        "members": result.members or [],
        "heatmaps": [image.heatmap[::8, ::8].tolist() for image in result.images if image.heatmap is not None],
    }


def answers(backend, photo, photo_box, *crops):
    model = sonoedge.load(backend=backend)  # which checks the bundle's known answers
    x, y, width, height = BOX
    crop = Image.open(PHANTOM).convert("L").crop((x, y, x + width, y + height))
    variations = {
        "mirrored": ImageOps.mirror(crop),
        "dark": crop.point(lambda grey: grey // 2),
        "bright": crop.point(lambda grey: min(2 * grey, 255)),
        "small": crop.reduce(8),
        "no organ": Image.linear_gradient("L"),
        **{path: path for path in crops},
    }
    results = {name: model.predict(image, roi="full") for name, image in variations.items()}
    results["phantom"] = model.predict(PHANTOM, roi=BOX, source="export")
    results["photo"] = model.predict(photo, roi=parse_roi(photo_box))
    return {
        "results": {name: describe(result) for name, result in results.items()},
        "scan": sonoedge.find_scan(photo, backend=backend).to_dict(),
    }


if __name__ == "__main__":
    print(json.dumps(answers(*sys.argv[1:])))
