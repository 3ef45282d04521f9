"""Finding what isn't brain or muscle signal, and taking it out. docs/artifacts.md is the manual."""
