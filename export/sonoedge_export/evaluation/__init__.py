"""Measuring a bundle on labelled cases."""
