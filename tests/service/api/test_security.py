import re
import socket
import ssl
from contextlib import ExitStack

import httpx
import pytest
import trustme
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from nervelane.kernels.errors import NervelaneError
from nervelane.service.api.guard import Guard
from nervelane.service.client import AccessError, decisions
from nervelane.service.common.config import load_config
from tests.support.processes import Service, run

TOKEN = "a-long-random-token"
WATCH = {"source": {"name": "absent"}}


def handshake(url, **options):
    """The status that a websocket handshake gets."""
    try:
        with connect(url, proxy=None, **options):
            return 101
    except InvalidStatus as error:
        return error.response.status_code


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A service with a token, TLS and low limits, and the context that trusts it."""
    folder, authority = tmp_path_factory.mktemp("guarded"), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1", "bench.lab")
    certificate.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    certificate.private_key_pem.write_to_path(folder / "key.pem")
    tls = ssl.create_default_context()
    authority.configure_trust(tls)
    flags = ["--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"]
    flags += ["--allow-host", "bench.lab", "--allow-origin", "http://localhost:3000"]
    limits = {"MAX_PIPELINES": "2", "MAX_SUBSCRIBERS": "3", "MAX_RECORDING_MB": "1", "TOKEN": TOKEN}
    env = {f"NERVELANE_{name}": value for name, value in limits.items()}
    with Service(
        folder, *flags, env=env, verify=tls, headers={"Authorization": f"Bearer {TOKEN}"}
    ) as service:
        service.call("PUT", "/v1/pipelines/watch", json=WATCH)
        yield service, tls


def test_every_route_but_the_probes_and_the_docs_needs_the_token(guarded):
    service, tls = guarded
    paths = service.call("GET", "/openapi.json")["paths"]
    assert len(paths) > 15
    for authorization in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Basic {TOKEN}"}):
        with httpx.Client(base_url=service.url, verify=tls, headers=authorization, trust_env=False) as http:
            for path, methods in paths.items():
                for method in methods:
                    status = http.request(method, re.sub(r"{\w+}", "0", path)).status_code
                    assert status == (200 if path in ("/healthz", "/readyz") else 401), (method, path)
    assert TOKEN not in service.log


@pytest.mark.parametrize("route", ["decisions", "signal"])
def test_websockets_take_the_token_as_a_header_or_a_subprotocol(guarded, route):
    service, tls = guarded
    url = service.socket_url("watch", route)
    assert handshake(url, ssl=tls) == handshake(url, ssl=tls, subprotocols=["bearer.wrong"]) == 401
    assert handshake(url, ssl=tls, additional_headers={"Authorization": f"Bearer {TOKEN}"}) == 101
    with connect(url, ssl=tls, proxy=None, subprotocols=[f"bearer.{TOKEN}"]) as connection:
        assert connection.subprotocol == f"bearer.{TOKEN}"


def test_the_client_uses_the_token_and_tls(guarded):
    service, tls = guarded
    assert (
        next(m for m in decisions("watch", service.url, token=TOKEN, tls=tls) if m.seq).state == "no_signal"
    )
    with pytest.raises(AccessError, match="token"):
        for message in decisions("watch", service.url, token="wrong", tls=tls):
            assert message.state == "no_link"


def test_named_hosts_and_origins_are_let_in(guarded):
    service, _ = guarded
    service.call("GET", "/v1/time", headers={"Host": "bench.lab:8750"})
    service.refused(403, "GET", "/v1/time", headers={"Host": "other.lab"})
    page = {"Origin": "http://localhost:3000"}
    assert service.http.get("/v1/time", headers=page).headers["access-control-allow-origin"] == page["Origin"]
    service.refused(403, "GET", "/v1/time", headers={"Origin": "http://localhost:3001"})


def test_counts_and_sizes_have_limits(guarded):
    service, tls = guarded
    service.call("PUT", "/v1/pipelines/second", json=WATCH)
    assert "limit is 2 pipelines" in service.refused(429, "PUT", "/v1/pipelines/third", json=WATCH)
    options = {"ssl": tls, "subprotocols": [f"bearer.{TOKEN}"]}
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(service.subscribe("second", **options))
        assert handshake(service.socket_url("watch"), **options) == 429
    unannounced = iter([b"x" * 600_000] * 2)
    assert "1 MiB" in service.refused(413, "PUT", "/v1/recordings/big.csv", content=unannounced)
    assert service.call("GET", "/v1/recordings") == []


@pytest.mark.parametrize("path", ["/v1/models/huge", "/v1/pipelines/huge"])
def test_a_huge_body_is_refused_before_it_is_sent(service, path):
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(
            f"PUT {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {1 << 30}\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_web_page_cannot_drive_a_local_service(service):
    service.call("PUT", "/v1/pipelines/watch", json=WATCH)
    for origin in ("https://example.org", "null", "http://127.0.0.1:1", f"{service.url}.example.org"):
        service.refused(403, "POST", "/v1/pipelines/watch/disarm", headers={"Origin": origin})
        assert handshake(service.socket_url("watch"), origin=origin) == 403
    for host in ("example.org", "localhost.example.org", "192.0.2.1", "["):
        service.refused(403, "POST", "/v1/pipelines/watch/disarm", headers={"Host": host})
    assert service.status("watch")["armed"] is True
    assert handshake(service.socket_url("watch"), origin=service.url) == 101
    service.call("GET", "/v1/time", headers={"Host": "localhost:1234", "Origin": "http://localhost:1234"})


@pytest.mark.parametrize(
    "name", ["%2e%2e", "..%2fout.csv", "..%5cout.csv", ".hidden.csv", "a%00.csv", "a.csv%0a", "x" * 65]
)
def test_names_cannot_leave_the_data_folder(service, name):
    before = sorted(service.data_dir.parent.rglob("*"))
    for kind in ("models", "pipelines", "recordings"):
        service.call("PUT", f"/v1/{kind}/{name}", json=WATCH, expect=[404, 422])
    assert sorted(service.data_dir.parent.rglob("*")) == before


def test_the_service_listens_on_loopback_unless_it_has_a_token(tmp_path):
    assert load_config().host == "127.0.0.1"
    assert "needs a token" in run("serve", "--host", "0.0.0.0", "--data-dir", tmp_path, check=False).stderr


@pytest.mark.parametrize(
    ("host", "known"), [("192.0.2.1:8750", True), ("[2001:db8::1]", True), ("example.org", False)]
)
def test_an_exposed_service_answers_to_addresses_but_not_to_strange_names(host, known):
    assert Guard(None, load_config(host="0.0.0.0", token=TOKEN))._knows_host(host) is known


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"token": "a b"}, "only letters"),
        ({"tls_cert": __file__}, "both"),
        ({"allowed_origins": "*"}, "not an origin"),
    ],
)
def test_unusable_settings_are_refused(flags, words):
    with pytest.raises(NervelaneError, match=words):
        load_config(**flags)
