"""A FastMCP server, which prints its port and ends by itself.

With the argument `oauth` it is behind the SDK's own authorization server. Any other is a folder of skills.
"""

import signal
import socket
import sys

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_access_token
from fastmcp.skills.provider import SkillsDirectoryProvider
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions

LIFETIME_SECONDS = 300


def main(what: str) -> None:
    signal.alarm(LIFETIME_SECONDS)
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    issuer = InMemoryOAuthProvider(
        base_url=f"http://127.0.0.1:{port}",
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    if what == "oauth":
        server = FastMCP("guarded", auth=issuer)
    else:
        server = FastMCP("skills", providers=[SkillsDirectoryProvider(what)])

    @server.tool
    def token() -> str:
        """The access token that this call carried."""
        found = get_access_token()
        return found.token if found else ""

    print(port, flush=True)
    uvicorn.Server(uvicorn.Config(server.http_app(), access_log=False)).run(
        sockets=[listener]
    )


if __name__ == "__main__":
    main(sys.argv[1])
