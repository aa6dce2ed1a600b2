"""The public verbs, one module each. `roofdiff` exports them."""
