"""Labelled pairs, from folders as people have them."""
