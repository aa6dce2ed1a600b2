"""Reading before and after images from any source as one aligned pair of 8-bit RGB images."""
