"""The service's child processes: engines and job workers."""
