"""Networks, in PyTorch.

Each takes two batches of RGB images from 0 to 1, and returns change logits at their size: one
channel, or two (appeared, disappeared) if it knows direction.
"""
