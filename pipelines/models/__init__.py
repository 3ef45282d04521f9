"""Models, and their files."""
