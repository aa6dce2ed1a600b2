"""Footprint layers: reading, aligning and checking them, and applying changes to them."""
