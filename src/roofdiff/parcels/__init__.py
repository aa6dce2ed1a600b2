"""Assigning changes to parcels, and totalling the changes on each parcel."""
