"""Who is making the present request."""

from fastmcp.server.dependencies import get_access_token

# A client on stdio. Over HTTP, no request gets as far as a handler without a token.
LOCAL = ""


def caller() -> str:
    """The owner of whatever this request makes. `auth.py` derives it from the token."""
    token = get_access_token()
    return token.client_id if token else LOCAL
