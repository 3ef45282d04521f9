"""The wiring: the application, and the server that runs it."""
