"""One hop as a captured CUDA graph. The CPU needs no twin of it."""
