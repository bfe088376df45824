"""An authorization server in front of the scripted one. A refresh token works once.

A plan's `oauth` may have `metadata` (fields to replace; null removes one), `life` (a token's, in
seconds), `refresh_seconds` (how long a refresh takes), `scopes` (by tool, the one that it needs) and
`redirect` (what the browser brings back in place of a code).
Fetching `/revoke/access` or `/revoke/all` ends the tokens so far. After `/move` it names another issuer.
"""

import base64
import hashlib
import json
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

from plan import Json, Server

Reply = tuple[int, str, Json]

CLIENT_SECRET = "the-client-secret"


def as_json(status: int, **fields: object) -> Reply:
    return status, json.dumps(fields), {}


class Authority:
    def __init__(self, scripted: Server, origin: str) -> None:
        self.scripted, self.origin, self.settings = scripted, origin, scripted.plan["oauth"]
        self.issuer = origin
        self.codes: dict[str, Json] = {}
        self.access: dict[str, str] = {}
        self.refresh: dict[str, str] = {}

    def handle(self, target: str, headers: Json, body: bytes) -> Reply | None:
        """`None` lets a request through to the MCP server."""
        url = urlsplit(target)
        match url.path:
            case "/.well-known/oauth-protected-resource":
                return as_json(200, resource=self.origin, authorization_servers=[self.issuer])
            case "/move":
                self.issuer = f"{self.origin}/other"
                return as_json(200)
            case "/.well-known/oauth-authorization-server" | "/.well-known/oauth-authorization-server/other":
                return as_json(200, **self.metadata())
            case "/register":
                asked = json.loads(body)
                self.scripted.note({"method": "register", **asked})
                return as_json(201, client_id="registered", redirect_uris=asked["redirect_uris"])
            case "/authorize":
                return self.authorize(dict(parse_qsl(url.query)))
            case "/token":
                return self.token(dict(parse_qsl(body.decode())))
            case "/revoke/access" | "/revoke/all":
                self.access.clear()
                if url.path == "/revoke/all":
                    self.refresh.clear()
                return as_json(200)
        return self.guard(headers, json.loads(body or "{}"))

    def metadata(self) -> Json:
        fields = {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.origin}/authorize",
            "token_endpoint": f"{self.origin}/token",
            "registration_endpoint": f"{self.origin}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none", "client_secret_post"],
            **self.settings.get("metadata", {}),
        }
        return {name: value for name, value in fields.items() if value is not None}

    def authorize(self, query: Json) -> Reply:
        self.scripted.note({"method": "authorize", **query})
        code = secrets.token_hex()
        self.codes[code] = query
        back = {**self.settings.get("redirect", {"code": code}), "state": query["state"]}
        return 302, "", {"location": f"{query['redirect_uri']}?{urlencode(back)}"}

    def token(self, form: Json) -> Reply:
        self.scripted.note({"method": form["grant_type"], **form})
        scope = None
        if form["grant_type"] == "refresh_token":
            scope = self.refresh.pop(form["refresh_token"], None)
            time.sleep(self.settings.get("refresh_seconds", 0))
        elif form["grant_type"] == "client_credentials":
            if form.get("client_secret") != CLIENT_SECRET:
                return as_json(401, error="invalid_client")
            scope = form.get("scope", "")
        elif asked := self.codes.pop(form["code"], None):
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            if base64.urlsafe_b64encode(digest).decode().rstrip("=") == asked["code_challenge"]:
                scope = asked.get("scope", "")
        if scope is None:
            return as_json(400, error="invalid_grant")
        access, refresh = f"access-{secrets.token_hex()}", f"refresh-{secrets.token_hex()}"
        self.access[access] = self.refresh[refresh] = scope
        life = self.settings.get("life", 3600)
        return as_json(200, access_token=access, refresh_token=refresh, token_type="Bearer", expires_in=life)

    def guard(self, headers: Json, message: Json) -> Reply | None:
        where = f'resource_metadata="{self.origin}/.well-known/oauth-protected-resource"'
        granted = self.access.get(headers.get("authorization", "").removeprefix("Bearer "))
        if granted is None:
            self.scripted.note({"method": "unauthorized"})
            return 401, "", {"www-authenticate": f'Bearer {where}, scope="read"'}
        needed = self.settings.get("scopes", {}).get(message.get("params", {}).get("name"))
        if needed and needed not in granted.split():
            challenge = f'Bearer error="insufficient_scope", scope="{needed}", {where}'
            return 403, "", {"www-authenticate": challenge}
        return None
