"""Kivy draws a page. Nothing else in the app knows Kivy, and nothing here knows a screen."""
