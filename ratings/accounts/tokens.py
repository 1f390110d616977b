"""Random secrets for links and the API."""

import hashlib
import secrets


def generate_token() -> str:
    # Letters and digits only: chat apps truncate a link at a trailing "-" or "_".
    return secrets.token_hex(20)


def hash_token(token: str) -> str:
    """Return the SHA-256 digest that is stored instead of `token`."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
