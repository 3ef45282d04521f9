"""Which configuration liblsl gets. A stand-in takes pylsl's place, so that no test can reach a network."""

import socket
import sys
from types import SimpleNamespace

import psutil
import pytest

from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl import library
from nervelane.pipelines.lsl.discovery import find_streams
from nervelane.pipelines.lsl.player import open_outlet
from tests.support.outlet import unique_name

load = library._load.__wrapped__


@pytest.fixture
def given_to_liblsl(monkeypatch, tmp_path):
    texts = []
    monkeypatch.setitem(
        sys.modules, "pylsl", SimpleNamespace(set_config_content=texts.append, library_info=str)
    )
    monkeypatch.delenv("LSLAPICFG")
    monkeypatch.setenv(library.SCOPE_VARIABLE, "machine")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return texts


def test_discovery_stays_on_this_machine_unless_the_scope_is_lan(given_to_liblsl, monkeypatch):
    monkeypatch.delenv(library.SCOPE_VARIABLE)
    load()
    assert "--lsl-scope lan" in library.reach()
    library.set_scope("lan")
    load()
    confined, open_wide = given_to_liblsl
    assert "AddressesOverride = {127.0.0.1}" in confined
    assert "#" not in confined
    assert "multicast" not in open_wide


@pytest.mark.parametrize("by_variable", [True, False])
def test_the_users_own_configuration_wins(given_to_liblsl, monkeypatch, tmp_path, by_variable):
    file = tmp_path / ("mine.cfg" if by_variable else "lsl_api.cfg")
    file.touch()
    if by_variable:
        monkeypatch.setenv("LSLAPICFG", str(file))
    load()
    assert given_to_liblsl == []
    assert file.name in library.reach()


def test_a_missing_configuration_is_an_error_and_not_a_fall_back(given_to_liblsl, monkeypatch):
    monkeypatch.setenv("LSLAPICFG", "absent.cfg")
    with pytest.raises(StreamError, match="not a file"):
        load()


@pytest.mark.parametrize("has_mne_lsl", [True, False])
def test_without_a_bundled_liblsl(monkeypatch, tmp_path, has_mne_lsl):
    (tmp_path / "pylsl.py").write_text(
        "import os\nlibrary_info = lambda: os.environ['PYLSL_LIB']\nif not library_info(): "
        "raise RuntimeError\n"
    )
    borrowed = tmp_path / "mne_lsl/lsl/lib/liblsl.so.1.17.7"
    borrowed.parent.mkdir(parents=True)
    (tmp_path / "mne_lsl/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYLSL_LIB", "")
    monkeypatch.setitem(sys.modules, "pylsl", None)  # So that the real one is put back afterwards.
    del sys.modules["pylsl"]
    if has_mne_lsl:
        borrowed.touch()
        assert load().library_info() == str(borrowed)
    else:
        with pytest.raises(StreamError, match="pip install --no-deps mne-lsl"):
            load()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can tie a socket to an interface")
@pytest.mark.parametrize(("is_confined", "interface"), [(True, b"lo\0"), (False, b"")])
def test_an_outlet_takes_only_this_machines_connections_where_lsl_is_confined(
    monkeypatch, is_confined, interface
):
    monkeypatch.setattr(library, "is_confined", lambda: is_confined)
    before = set(psutil.Process().net_connections("inet4"))
    outlet = open_outlet(unique_name(), "Test", 1, 0, "string")
    opened = [each for each in psutil.Process().net_connections("inet4") if each not in before]
    everywhere = [each for each in opened if each.laddr.ip == "0.0.0.0" and each.laddr.port > 16571]
    assert {each.type for each in everywhere} == {socket.SOCK_STREAM, socket.SOCK_DGRAM}
    for each in everywhere:
        with socket.fromfd(each.fd, each.family, each.type) as found:
            assert found.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == interface
    (stream,) = (each for each in find_streams() if each.summary["name"] == outlet.get_info().name())
    inlet = library.pylsl().StreamInlet(stream.info, recover=False)
    inlet.open_stream(30)
    outlet.push_sample(["heard"])
    assert inlet.pull_sample(30)[0] == ["heard"]
