"""Work that would hold up decisions if it ran in the service or in an engine."""
