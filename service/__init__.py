"""The service, the command line and the Python client. Only `nervelane.service.client` is public."""
