"""The certificates with which MinKNOW is reached."""

import os
import ssl
from pathlib import Path
from typing import NamedTuple

from edged.analysis.text_files import read_text
from edged.core.errors import UsageError
from edged.core.settings import Adaptive

_USUAL_AUTHORITIES = (
    Path("/data/rpc-certs/minknow/ca.crt"),
    Path("/var/lib/minknow/data/rpc-certs/minknow/ca.crt"),
)
AUTHORITY_ADVICE = (
    "Give rpc-certs/minknow/ca.crt from MinKNOW's data folder, with --ca-certificate or "
    "adaptive.ca_certificate."
)


class Credentials(NamedTuple):
    authority_path: Path | None  # None if MinKNOW's is in none of its usual places
    authority: bytes | None
    certificate: bytes | None
    key: bytes | None


def read_credentials(settings: Adaptive) -> Credentials:
    """From the settings, or else from the variables that MinKNOW's own tools read."""

    def path(setting: Path | None, variable: str) -> Path | None:
        return setting or (Path(named) if (named := os.environ.get(variable)) else None)

    authority_path = path(settings.ca_certificate, "MINKNOW_TRUSTED_CA") or next(
        filter(os.path.exists, _USUAL_AUTHORITIES), None
    )
    certificate = path(settings.client_certificate, "MINKNOW_API_CLIENT_CERTIFICATE_CHAIN")
    key = path(settings.client_key, "MINKNOW_API_CLIENT_KEY")
    context, authority = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), None
    if authority_path:
        authority = _pem(authority_path)
        try:
            context.load_verify_locations(cadata=authority.decode())
        except (ssl.SSLError, ValueError):
            raise UsageError(
                f"{authority_path} is not a certificate in PEM format. {AUTHORITY_ADVICE}"
            ) from None
    if not (certificate and key):
        return Credentials(authority_path, authority, None, None)
    pair = _pem(certificate), _pem(key)
    try:
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise UsageError(
            f"{certificate} and {key} are not a certificate and its key. Give both in PEM format, "
            "without a password."
        ) from None
    return Credentials(authority_path, authority, *pair)


def _pem(path: Path) -> bytes:
    lines = (line.strip() for line in read_text(path, "certificate").split("\n"))
    return "".join(f"{line}\n" for line in lines if line).encode("ascii", "replace")
