"""From a photo of a screen to the scan that it shows."""
