"""The folder of secrets: the signing key, the certificate authority, and everyone's credentials."""

import base64
import secrets
from functools import cached_property
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch_deploy.fleet import certificates

OPERATOR = "operator"
_PEM = serialization.Encoding.PEM


class Vault:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.exists = (folder / "signing.key").exists()

    def create(self) -> None:
        """Whatever is missing. The folder keeps itself out of version control."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.write(".gitignore", b"*\n")
        if not (self.folder / "ca.crt").exists():
            self._write_key("ca.key", key := certificates.new_key())
            self.write("ca.crt", certificates.authority_certificate(key).public_bytes(_PEM))
        if not self.exists:
            self._write_key("signing.key", Ed25519PrivateKey.generate())
            self.exists = True

    @cached_property
    def signing_key(self) -> Ed25519PrivateKey:
        key: Ed25519PrivateKey = self._key("signing.key")
        return key

    @cached_property
    def public_key(self) -> str:
        return base64.b64encode(self.signing_key.public_key().public_bytes_raw()).decode()

    @cached_property
    def authority_certificate(self) -> bytes:
        return self.read("ca.crt")

    @cached_property
    def _authority(self) -> Any:
        return self._key("ca.key")

    def certificate(self, node: str) -> bytes:
        return self.read(f"nodes/{node}/node.crt")

    def private_key(self, node: str) -> bytes:
        return self.read(f"nodes/{node}/node.key")

    def has_certificate(self, node: str) -> bool:
        return (self.folder / "nodes" / node / "node.crt").exists()

    def is_revoked(self, node: str) -> bool:
        return (self.folder / "nodes" / node / "revoked").exists() and not self.has_certificate(node)

    def issue(self, node: str) -> None:
        """For the node's present key if it has one, so that the certificate alone has to travel."""
        if not (self.folder / (key_name := f"nodes/{node}/node.key")).exists():
            self._write_key(key_name, certificates.new_key())
        certificate = certificates.issue(self._authority, self._key(key_name), node)
        self._append(f"nodes/{node}/issued", [certificate.serial_number])
        self.write(f"nodes/{node}/node.crt", certificate.public_bytes(_PEM))

    def revoke(self, node: str) -> None:
        """Every certificate that the node has had, and its key."""
        self.write(f"nodes/{node}/revoked", self.read(f"nodes/{node}/issued"))
        for name in ("node.key", "node.crt"):
            (self.folder / "nodes" / node / name).unlink(missing_ok=True)

    def revocation_list(self) -> bytes:
        numbers = [
            int(line) for path in self.folder.glob("nodes/*/revoked") for line in path.read_text().split()
        ]
        return certificates.revocation_list(self._authority, numbers).public_bytes(_PEM)

    def issue_server(self, hosts: list[str]) -> None:
        if not (self.folder / "broker/server.key").exists():
            self._write_key("broker/server.key", certificates.new_key())
        certificate: x509.Certificate = certificates.issue(
            self._authority, self._key("broker/server.key"), "broker", hosts
        )
        self.write("broker/server.crt", certificate.public_bytes(_PEM))

    def password_path(self, user: str) -> Path:
        return self.folder / "passwords" / user

    def users(self) -> dict[str, bytes]:
        """Those with a password: the operator and the readers."""
        return {path.name: path.read_bytes().strip() for path in sorted(self.folder.glob("passwords/[!.]*"))}

    def new_password(self, user: str) -> None:
        self.write(f"passwords/{user}", secrets.token_urlsafe(24).encode() + b"\n")

    def read(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except FileNotFoundError:
            cure = (
                "with --renew, if it was revoked"
                if name.startswith("nodes/")
                else "or name the folder with --secrets"
            )
            raise UserError(
                f"there is no {self.folder / name}; run `dinwatch fleet credentials`, {cure}"
            ) from None

    def write(self, name: str, content: bytes) -> None:
        (path := self.folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path, mode=0o600) as file:
            file.write(content)

    def _append(self, name: str, numbers: list[int]) -> None:
        before = self.read(name) if (self.folder / name).exists() else b""
        self.write(name, before + "".join(f"{number}\n" for number in numbers).encode())

    def _key(self, name: str) -> Any:
        return serialization.load_pem_private_key(self.read(name), None)

    def _write_key(self, name: str, key: Any) -> None:
        self.write(
            name, key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
