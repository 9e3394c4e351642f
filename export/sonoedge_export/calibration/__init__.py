"""Fitting temperatures and thresholds, at export and for a new site. Nothing here needs torch."""
