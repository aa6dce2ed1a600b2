"""Synthetic before and after images of a neighbourhood, for the demo and for tests."""
