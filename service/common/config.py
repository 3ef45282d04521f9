"""The service's settings. Each comes from a flag, or else from the variable NERVELANE_<NAME>."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import BeforeValidator, Field, FilePath, SecretStr, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from nervelane.pipelines.common.settings import validating
from nervelane.service.common.errors import RefusalError

_List = Annotated[
    tuple[str, ...],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]


class Config(BaseSettings):
    """docs/deployment.md describes each setting."""

    model_config = SettingsConfigDict(env_prefix="NERVELANE_", env_ignore_empty=True, frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8750, ge=0, le=65535)
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("nervelane", appauthor=False))
    backend: Literal["auto", "cuda", "cpu"] = "auto"
    token: SecretStr | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    allowed_hosts: _List = ()
    allowed_origins: _List = ()
    allowed_ports: _List = ()
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    engine_timeout_s: float = Field(6.0, ge=1, le=600)
    job_workers: int = Field(2, ge=1, le=64)
    scheduler: str | None = Field(None, min_length=1)
    pipelines_per_engine: int = Field(32, ge=1)
    max_engines: int = Field(default_factory=lambda: min(max((os.cpu_count() or 1) // 2, 1), 8), ge=1)
    max_pipelines: int = Field(256, ge=1)
    max_subscribers: int = Field(512, ge=1)
    max_recording_mb: int = Field(8192, ge=1)

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"Other machines can reach {self.host}, so it needs a token. "
                "Set NERVELANE_TOKEN to a long random string, or leave out --host"
            )
        # A browser can send a token only as a websocket subprotocol, which allows few characters.
        if self.token is not None and not re.fullmatch(r"[A-Za-z0-9._~+-]+", self.token.get_secret_value()):
            raise ValueError("The token may hold only letters, digits and . _ ~ + -")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("TLS needs both --tls-cert and --tls-key")
        for origin in self.allowed_origins:
            if not re.fullmatch(r"https?://[^/*]+", origin):
                raise ValueError(f'"{origin}" is not an origin. Write it like http://localhost:8000')
        return self

    def check_port(self, port: str) -> None:
        """Raises `RefusalError` unless the operator has let the service open this serial port or board."""
        if port not in self.allowed_ports:
            raise RefusalError(
                f'The service may not open "{port}". If it should, start it with --allow-port and that name.'
            )


def load_config(**flags: Any) -> Config:
    """The settings, with the flags that aren't None in place of the environment's values."""
    with validating():
        return Config(**{name: value for name, value in flags.items() if value is not None})


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach `host`."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
