"""The public functions, one per module. `roofdiff` exports them."""
