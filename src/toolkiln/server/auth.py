"""Who may use the HTTP server: the holder of `server.token`, or of a JWT from the configured issuer."""

import hashlib
import hmac

from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.auth.providers.jwt import JWTVerifier

from toolkiln.errors import SettingsError
from toolkiln.settings.serving import JwtSettings, ServerSettings


class _Verifier(TokenVerifier):
    def __init__(self, token: str | None, jwt: JWTVerifier | None) -> None:
        super().__init__()
        self._digest = _digest(token) if token else None
        self._jwt = jwt

    async def verify_token(self, token: str) -> AccessToken | None:
        # Digests are all of one length, so not even the token's length shows in the timing.
        if self._digest and hmac.compare_digest(_digest(token), self._digest):
            return AccessToken(token=token, client_id="server.token", scopes=[])
        return await self._jwt.verify_token(token) if self._jwt else None


def verifier_for(settings: ServerSettings) -> TokenVerifier | None:
    token = settings.token.get_secret_value().strip() if settings.token else None
    jwt = _jwt_verifier(settings.jwt) if settings.jwt != JwtSettings() else None
    return _Verifier(token, jwt) if token or jwt else None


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
