"""The HTTP and websocket routes. Each is a few lines over the service's parts."""
