"""Pixel and building scores."""
