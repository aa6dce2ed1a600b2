"""Model labels for unlabelled image pairs, from a large and slow teacher network."""
