"""One module for each file format, each with `read(path, options) -> Source`."""
