"""Features out to other libraries, and their tree models back in. See docs/importing.md."""
