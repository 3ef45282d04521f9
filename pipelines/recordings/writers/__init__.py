"""One module for each format that a recording can be exported to."""
