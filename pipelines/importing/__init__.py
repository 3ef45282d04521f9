"""Features and windows out to other libraries, and their models back in. See docs/importing.md."""
