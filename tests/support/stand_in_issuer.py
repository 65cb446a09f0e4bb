"""An identity provider that says whatever a test wants. It takes a code twice, so a refusal is the service's own."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import RSAKey

CLIENT_ID, CLIENT_SECRET = "guru", "the-client-s3cr3t~"


def new_key(name):
    return RSAKey.generate_key(parameters={"kid": name})


class StandInIssuer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"OIDC_ISSUER": self.url, "OIDC_CLIENT_ID": CLIENT_ID, "OIDC_CLIENT_SECRET": CLIENT_SECRET}
        self.key, self.grants = new_key("first"), {}
        self.asked = []
        self.is_down = False
        self.token_error = None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def sign(self, claims, key=None):
        return jwt.encode({"alg": "RS256", "kid": self.key.kid}, claims, key or self.key)

    def approve(self, url, claims, sign=None, user_info=None):
        """Takes the address that a browser was sent to, and gives the one that it is sent back to."""
        asked, now, code = dict(parse_qsl(urlsplit(url).query)), int(time.time()), secrets.token_hex()
        usual = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 300, "nonce": asked["nonce"]}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        self.grants[code] = {
            "challenge": asked["code_challenge"],
            "id_token": (sign or self.sign)(claims),
            "user_info": {"sub": claims.get("sub"), **(user_info or {})},
        }
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def answer(self, path, headers, form):
        if path == "/keys":
            return {"keys": [self.key.as_dict(private=False)]}
        if path == "/user":
            return self.grants[headers["authorization"].removeprefix("Bearer ")]["user_info"]
        if path == "/token":
            grant = self.grants.get(form.get("code"))
            if self.token_error or not grant or grant["challenge"] != create_s256_code_challenge(form["code_verifier"]):
                return self.token_error or {"error": "invalid_grant"}
            tokens = {"token_type": "Bearer", "access_token": form["code"], "id_token": grant["id_token"]}
            return {name: value for name, value in tokens.items() if value}
        places = {"authorization_endpoint": "ask", "token_endpoint": "token", "userinfo_endpoint": "user"}
        return {name: f"{self.url}/{path}" for name, path in (places | {"jwks_uri": "keys"}).items()} | {
            "issuer": self.url,
            "id_token_signing_alg_values_supported": ["RS256", "HS256", "none"],
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.is_down:
            return
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"] or 0)).decode()))
        answer = self.server.answer(self.path, self.headers, form)
        self.send_response_only(400 if "error" in answer else 200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET
