"""A certificate authority, and kubeconfigs of the shape that kubeadm writes."""

import base64
import datetime
import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

KUBECONFIG = """\
apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {authority}
    server: {server}
  name: kubernetes
contexts:
- context:
    cluster: kubernetes
    user: {user}
  name: {user}@kubernetes
current-context: {user}@kubernetes
kind: Config
preferences: {{}}
users:
- name: {user}
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
"""


@dataclass(frozen=True)
class Identity:
    """A name, with the PEM files that prove it."""

    name: str
    certificate: Path
    key: Path


def ec_key() -> Key:
    """The kind of key that is cheapest to make and use."""
    return ec.generate_private_key(ec.SECP256R1())


def rsa_key() -> Key:
    """The kind of key that kubeadm makes."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _subject(name: str, groups: Sequence[str] = ()) -> x509.Name:
    organizations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organizations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _key_usage(*, authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_encipherment=True,
        key_cert_sign=authority,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )


class Authority:
    """The cluster's CA. It keeps NAME.crt and NAME.key in `folder` for all that it issues."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._key = ec_key()
        self._name = _subject("kubernetes")
        key_id = x509.SubjectKeyIdentifier.from_public_key(self._key.public_key())
        self.identity = self._issue("ca", self._name, self._key, [key_id])

    def client(self, user: str, groups: Sequence[str] = (), key: Key | None = None) -> Identity:
        """Issue a client certificate."""
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])
        return self._issue(user, _subject(user, groups), key or ec_key(), [usage])

    def server(self, name: str, hosts: Sequence[str]) -> Identity:
        """Issue a serving certificate for these names and addresses."""
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
        names = x509.SubjectAlternativeName(map(_alternative_name, hosts))
        return self._issue(name, _subject("kube-apiserver"), ec_key(), [usage, names])

    def write_kubeconfig(self, path: Path, server: str, user: Identity) -> Path:
        """Write a kubeconfig with everything embedded."""
        files = {
            "authority": self.identity.certificate,
            "certificate": user.certificate,
            "key": user.key,
        }
        data = {name: base64.b64encode(file.read_bytes()).decode() for name, file in files.items()}
        path.touch(mode=0o600)
        path.write_text(KUBECONFIG.format(server=server, user=user.name, **data))
        return path

    def _issue(
        self,
        name: str,
        subject: x509.Name,
        key: Key,
        extensions: Sequence[x509.ExtensionType],
    ) -> Identity:
        now = datetime.datetime.now(datetime.UTC)
        is_authority = key is self._key
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - datetime.timedelta(minutes=5))
            .not_valid_after(now + datetime.timedelta(days=365))
            .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
            .add_extension(_key_usage(authority=is_authority), critical=True)
        )
        for extension in [issuer_id, *extensions]:
            builder = builder.add_extension(extension, critical=False)

        pem = serialization.Encoding.PEM
        identity = Identity(name, self._folder / f"{name}.crt", self._folder / f"{name}.key")
        certificate = builder.sign(self._key, hashes.SHA256())
        identity.certificate.write_bytes(certificate.public_bytes(pem))
        identity.key.write_bytes(
            key.private_bytes(
                pem,
                serialization.PrivateFormat.TraditionalOpenSSL,
                serialization.NoEncryption(),
            )
        )
        return identity
