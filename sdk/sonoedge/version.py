"""The wheel, the Android build and every result take the version from here."""

__version__ = "0.2.0"
