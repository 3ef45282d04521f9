"""The service's child processes: engines and workers."""
