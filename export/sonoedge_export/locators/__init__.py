"""The organ locator: a segmenter that learns from the masks in cases.csv, and ships in the bundle."""
