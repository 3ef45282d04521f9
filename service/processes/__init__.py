"""The service's child processes: engines, job workers, and the service that `bench` times."""
