"""The steps of a visit and of following a patient up, apart from any screen."""
