"""Halosphere's Salt extension. Salt's loader finds the `engines` and `runners` folders through it."""
