"""The password and TLS settings for the broker, read from the files that the configuration names."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from dinwatch.core.config import Mqtt
from dinwatch.core.errors import UserError


@dataclass(frozen=True)
class Credentials:
    password: bytes | None = field(repr=False)
    tls: ssl.SSLContext | None


def load_credentials(mqtt: Mqtt) -> Credentials:
    return Credentials(_password(mqtt), _tls_context(mqtt) if mqtt.address.tls else None)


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
        raise UserError(
            f"cannot read the broker's password file: {error.strerror}; check mqtt.password_file"
        ) from None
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
