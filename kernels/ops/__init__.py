"""A folder for each operation: its contract, its CUDA source, its launcher and its CPU twin."""
