"""Channel names and units, and matching a source's channels to a model's."""
