"""Clips only: following the screen, cropping each frame and choosing the best."""
