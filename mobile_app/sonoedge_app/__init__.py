"""The clinician's app: ask, photograph, decide, follow up and refer, all offline."""

from pathlib import Path

ASSETS = Path(__file__).parent / "assets"
OWNERS_KEYS = ASSETS / "trusted-keys.txt"  # only in a build that was made with KEYS
