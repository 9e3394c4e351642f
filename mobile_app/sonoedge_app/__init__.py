"""The clinician's app: ask, photograph, decide, follow up and refer, all offline."""

from pathlib import Path

ASSETS = Path(__file__).parent / "assets"
