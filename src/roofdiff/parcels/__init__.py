"""Parcels: assigning changes to them, and the totals of each."""
