"""From labelled pairs to a model file, in PyTorch."""
