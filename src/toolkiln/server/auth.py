"""Who may use the HTTP server: the holder of its token, or of a JWT from the configured issuer."""

import hashlib
import hmac
import secrets
from pathlib import Path

from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.auth.providers.jwt import JWTVerifier
from filelock import FileLock

from toolkiln.errors import SettingsError, StorageError
from toolkiln.jobs.settings import fingerprint
from toolkiln.settings import Settings
from toolkiln.settings.sections import JwtSettings


class _Verifier(TokenVerifier):
    """Gives each token its owner as `client_id`, to which the SDK also binds a session."""

    def __init__(self, token: str | None, jwt: JWTVerifier | None) -> None:
        super().__init__()
        self._digest = _digest(token) if token else b""
        # The owner is stored with each job. A slow hash keeps it from giving the token away to guessing.
        self._owner = hashlib.pbkdf2_hmac("sha256", self._digest, b"owner", 100_000).hex()
        self._jwt = jwt

    async def verify_token(self, token: str) -> AccessToken | None:
        # Digests are all of one length, so not even the token's length shows in the timing.
        if self._digest and hmac.compare_digest(_digest(token), self._digest):
            return AccessToken(token=token, client_id=self._owner, scopes=[])
        access = await self._jwt.verify_token(token) if self._jwt else None
        return access.model_copy(update={"client_id": _owner_of(access)}) if access else None


def verifier_for(settings: Settings) -> TokenVerifier:
    if path := token_file(settings):
        return _Verifier(_stored_token(path), None)
    jwt = settings.server.jwt
    return _Verifier(_configured_token(settings), _jwt_verifier(jwt) if jwt != JwtSettings() else None)


def token_file(settings: Settings) -> Path | None:
    """Where the server keeps a token of its own. None when the settings say who may call."""
    if _configured_token(settings) or settings.server.jwt != JwtSettings():
        return None
    return settings.home / ".http-token"  # Hidden, so that no data root opens it.


def _configured_token(settings: Settings) -> str:
    return settings.server.token.get_secret_value().strip() if settings.server.token else ""


def _stored_token(path: Path) -> str:
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(f"{path}.lock", mode=0o600):
            path.touch(mode=0o600)
            path.chmod(0o600)
            if not (token := path.read_text("ascii").strip()):
                token = secrets.token_urlsafe()
                path.write_text(token)
            return token
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is damaged"
        raise StorageError(
            f"Cannot keep the server's token in {path}: {cause}. Delete that file for a new token, "
            "or set server.token (TOOLKILN_SERVER__TOKEN)."
        ) from None


def _owner_of(access: AccessToken) -> str:
    """An id for the token's holder that survives a refresh. A token with no identity is its own owner."""
    for kind, claim in [("subject", "sub"), ("client", "client_id"), ("client", "azp")]:
        if name := access.claims.get(claim):
            return fingerprint([access.claims.get("iss"), kind, name])
    return _digest(access.token).hex()


def _jwt_verifier(settings: JwtSettings) -> JWTVerifier:
    if bool(settings.key) == bool(settings.jwks_uri):
        raise SettingsError("Set exactly one of server.jwt.jwks_uri and server.jwt.key.")
    if not settings.audience:
        raise SettingsError(
            "Set server.jwt.audience. Without it, a token issued for any other service would be accepted."
        )
    try:
        return JWTVerifier(
            public_key=settings.key.get_secret_value() if settings.key else None,
            jwks_uri=settings.jwks_uri,
            algorithm=settings.algorithm,
            issuer=settings.issuer,
            audience=settings.audience,
        )
    except ValueError as error:
        raise SettingsError(f"The server.jwt settings do not fit together: {error}") from None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
