"""Training and evaluation, through the kernels of the live path."""
