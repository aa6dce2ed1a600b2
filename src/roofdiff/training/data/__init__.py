"""From labelled pairs to batches: sampling, augmentation and synthetic pairs."""
