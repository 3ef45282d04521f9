"""Exits with 0 if the service that the environment describes is ready."""

import http.client
import os
import ssl
import sys

host = os.environ.get("NERVELANE_HOST") or "127.0.0.1"
host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
port = int(os.environ.get("NERVELANE_PORT") or 8750)
if os.environ.get("NERVELANE_TLS_CERT"):
    # The certificate is for the name that clients use, and this request carries no secret.
    context = ssl.create_default_context()
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection(host, port, timeout=4, context=context)
else:
    connection = http.client.HTTPConnection(host, port, timeout=4)
try:
    connection.request("GET", "/readyz")
    sys.exit(connection.getresponse().status != 200)
except OSError as error:
    sys.exit(str(error))
