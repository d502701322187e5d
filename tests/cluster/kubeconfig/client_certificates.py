"""Issues an admin's certificate for each kind of key: CA_CERTIFICATE CA_KEY FOLDER."""

import datetime
import ssl
import sys
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import CertificateIssuerPrivateKeyTypes

PKCS8 = serialization.PrivateFormat.PKCS8
TRADITIONAL = serialization.PrivateFormat.TraditionalOpenSSL
PLAIN = serialization.NoEncryption()
PASSPHRASE = serialization.BestAvailableEncryption(b"passphrase")
# The DER of the version field, and of the name of the signature algorithm.
VERSION_3 = bytes.fromhex("a003020102")
ECDSA_WITH_SHA256 = bytes.fromhex("300a06082a8648ce3d040302")

authority_file, authority_key_file, folder = map(Path, sys.argv[1:])
authority = x509.load_pem_x509_certificate(authority_file.read_bytes())
authority_key = serialization.load_pem_private_key(authority_key_file.read_bytes(), None)


def issue(
    name: str,
    key: CertificateIssuerPrivateKeyTypes,
    key_format: serialization.PrivateFormat = PKCS8,
    encryption: serialization.KeySerializationEncryption = PLAIN,
) -> x509.Certificate:
    now = datetime.datetime.now(datetime.UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name},O=system:masters"))
        .issuer_name(authority.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - datetime.timedelta(hours=1))
        .not_valid_after(now + datetime.timedelta(days=1))
        .sign(authority_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, key_format, encryption))
    return certificate


def der(tag: int, content: bytes) -> bytes:
    size = len(content).to_bytes((len(content).bit_length() + 7) // 8)
    return (
        bytes([tag]) + (size if len(content) < 0x80 else bytes([0x80 | len(size)]) + size) + content
    )


def as_version_1(certificate: x509.Certificate) -> str:
    """What `openssl x509 -req` made before OpenSSL 3.2."""
    signed = der(0x30, certificate.tbs_certificate_bytes.split(VERSION_3, 1)[1])
    signature = authority_key.sign(signed, ec.ECDSA(hashes.SHA256()))
    return ssl.DER_cert_to_PEM_cert(
        der(0x30, signed + ECDSA_WITH_SHA256 + der(3, b"\0" + signature))
    )


rsa_key = rsa.generate_private_key(65537, 2048)
p256_key = ec.generate_private_key(ec.SECP256R1())
issue("rsa-pkcs1", rsa_key, TRADITIONAL)
issue("rsa-pkcs8", rsa_key)
issue("rsa-1024", rsa.generate_private_key(65537, 1024))
issue("p256-sec1", p256_key, TRADITIONAL)
issue("p384", ec.generate_private_key(ec.SECP384R1()))
issue("p521", ec.generate_private_key(ec.SECP521R1()))
issue("ed25519", ed25519.Ed25519PrivateKey.generate())
issue("encrypted-pkcs8", p256_key, PKCS8, PASSPHRASE)
issue("encrypted-sec1", p256_key, TRADITIONAL, PASSPHRASE)
(folder / "version-1.crt").write_text(as_version_1(issue("version-1", p256_key)))
