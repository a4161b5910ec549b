"""The fleet's own certificate authority."""

import ipaddress
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Key = ec.EllipticCurvePrivateKey

_AUTHORITY = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "dinwatch fleet authority")])
_AUTHORITY_YEARS, _YEARS = 30, 5
# Long ago, so that a node whose clock has not been set yet still trusts the broker
_VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def _builder(authority: Key, subject: x509.Name, key: Key, years: int) -> x509.CertificateBuilder:
    is_authority = key is authority
    usage = dict.fromkeys(
        (
            "content_commitment",
            "key_encipherment",
            "data_encipherment",
            "key_agreement",
            "encipher_only",
            "decipher_only",
        ),
        False,
    )
    return (
        x509.CertificateBuilder(_AUTHORITY, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(_VALID_FROM)
        .not_valid_after(_after(years))
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(
            x509.KeyUsage(digital_signature=True, key_cert_sign=is_authority, crl_sign=is_authority, **usage),
            critical=True,
        )
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()), critical=False
        )
    )


def authority_certificate(authority: Key) -> x509.Certificate:
    return _builder(authority, _AUTHORITY, authority, _AUTHORITY_YEARS).sign(authority, hashes.SHA256())


def issue(authority: Key, key: Key, name: str, hosts: Sequence[str] = ()) -> x509.Certificate:
    """A server's certificate if it has `hosts`, else a client's. Neither can stand in for the other."""
    purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
    builder = _builder(authority, x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)]), key, _YEARS)
    builder = builder.add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_host_name, hosts)), critical=False)
    return builder.sign(authority, hashes.SHA256())


def revocation_list(authority: Key, serial_numbers: Iterable[int]) -> x509.CertificateRevocationList:
    """It never runs out, since a broker would then refuse every node."""
    revoked = [x509.RevokedCertificateBuilder(number, _VALID_FROM).build() for number in serial_numbers]
    builder = x509.CertificateRevocationListBuilder(
        _AUTHORITY, _VALID_FROM, _after(_AUTHORITY_YEARS), [], revoked
    )
    return builder.sign(authority, hashes.SHA256())


def _after(years: int) -> datetime:
    return datetime.now(UTC) + timedelta(days=365.25 * years)


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())
