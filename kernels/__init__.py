"""Arrays in, arrays out. Each folder is one operation: CUDA source, launcher and CPU twin.

Nothing in this package is public. Use `nervelane.pipelines`.
"""
