"""The password and TLS settings for the broker, read from the files that the configuration names."""

import os
import ssl
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from dinwatch.core.config import Mqtt
from dinwatch.core.errors import UserError
from dinwatch.core.reading import utc_time


@dataclass(frozen=True)
class Credentials:
    username: str | None
    password: bytes | None = field(repr=False)
    tls: ssl.SSLContext | None
    certificate_expires: datetime | None

    def apply(self, paho_client: Any) -> None:
        if self.username:
            paho_client.username_pw_set(self.username, self.password)
        if self.tls:
            paho_client.tls_set_context(self.tls)


def load_credentials(mqtt: Mqtt) -> Credentials:
    return Credentials(
        mqtt.username,
        _password(mqtt),
        _tls_context(mqtt) if mqtt.address.tls else None,
        _expiry(mqtt.cert_file),
    )


def _expiry(cert_file: Path | None) -> datetime | None:
    # CPython's own decoder has no public name, but loading cryptography would cost the node memory for good.
    decode = getattr(ssl._ssl, "_test_decode_cert", None)  # type: ignore[attr-defined]
    return (
        utc_time(ssl.cert_time_to_seconds(decode(str(cert_file))["notAfter"]))
        if cert_file and decode
        else None
    )


def _password(mqtt: Mqtt) -> bytes | None:
    path = mqtt.password_file
    if mqtt.password_credential:
        if "CREDENTIALS_DIRECTORY" not in os.environ:
            raise UserError(
                "mqtt.password_credential works only under systemd, with "
                f"LoadCredential={mqtt.password_credential}:FILE in the unit; or use mqtt.password_file"
            )
        path = Path(os.environ["CREDENTIALS_DIRECTORY"], mqtt.password_credential)
    if path is None:
        return None
    try:
        with path.open("rb") as file:
            password = file.read(65_535).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
    except OSError as error:
        # Without the path, in case the password itself was typed in its place
        key = "password_credential" if mqtt.password_credential else "password_file"
        raise UserError(f"cannot read the broker's password: {error.strerror}; check mqtt.{key}") from None
    if not password:
        raise UserError(f"{path} is empty; put the broker's password in it")
    return password


def _tls_context(mqtt: Mqtt) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=mqtt.ca_file)
    except OSError as error:
        raise UserError(f"mqtt.ca_file: cannot load {mqtt.ca_file} as PEM certificates: {error}") from error
    if mqtt.cert_file:
        try:
            # An empty password, or OpenSSL would wait at a terminal for an encrypted key's.
            context.load_cert_chain(mqtt.cert_file, mqtt.key_file, password="")
        except OSError as error:
            raise UserError(
                "mqtt.cert_file and key_file must be a matching, "
                f"unencrypted PEM certificate and key: {error}"
            ) from error
    return context
