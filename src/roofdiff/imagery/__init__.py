"""From two sources of any kind to one aligned pair of 8-bit RGB images."""
