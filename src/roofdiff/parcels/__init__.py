"""Parcels and zones: assigning changes to them, matching permits, and totals."""
