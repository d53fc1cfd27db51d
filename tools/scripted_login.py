#!/usr/bin/env python3
"""Plays the vendors' token servers, whose refresh tokens work once.

The agents have those addresses built in, so this is an HTTPS proxy that answers every request itself and forwards none.
Give the agent its address as HTTPS_PROXY, and FOLDER/login.pem as a certificate to trust. `refresh-N` is traded for
`refresh-N+1` and an access token that lasts a day. Each trade is a line of FOLDER/logins.log: the token, and `taken`
or `refused`.
"""

from __future__ import annotations

import argparse
import base64
import json
import re
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

DAY = 86400
SCOPE = "user:inference user:profile"
NAMES = "subjectAltName=DNS:platform.claude.com,DNS:auth.openai.com"


def web_token(claims: dict[str, Any]) -> str:
    return "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=") + ".signature"


class Server(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.log = folder / "logins.log"
        self.number = 0
        self.lock = threading.Lock()
        key = folder / "login.key"
        certificate = folder / "login.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=login", "-addext", NAMES]
        subprocess.run([*request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)

    def trade(self, token: str) -> dict[str, Any] | None:
        with self.lock, self.log.open("a", encoding="utf-8") as log:
            is_valid = token == f"refresh-{self.number}"
            log.write(f"{token} {'taken' if is_valid else 'refused'}\n")
            if not is_valid:
                return None
            self.number += 1
            access = web_token({"exp": int(time.time()) + DAY, "number": self.number})
            refresh = f"refresh-{self.number}"
            return {"access_token": access, "refresh_token": refresh, "expires_in": DAY, "scope": SCOPE}

    def handle_error(self, request: Any, client_address: Any) -> None:
        """An agent hangs up on every host that the certificate does not name."""


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_CONNECT(self) -> None:
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as secure:
            Handler(secure, self.client_address, self.server)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode(errors="replace")
        if not self.path.endswith("/oauth/token"):
            return self.send_error(404)
        token = re.search(r"refresh-\d+", body)
        tokens = self.server.trade(token[0] if token else "nothing")
        answer = json.dumps(tokens or {"error": "invalid_grant"}).encode()
        self.send_response(200 if tokens else 400)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)
        return None

    def log_message(self, format: str, *args: Any) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    server = Server(parser.parse_args().folder)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
