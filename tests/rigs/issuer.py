"""An OAuth issuer on loopback, whose every refresh token works once."""

import base64
import hashlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit


class Issuer(ThreadingHTTPServer):
    """`signs_in` is the address of whoever gives consent next."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Endpoints)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.signs_in = None
        self.access, self.refresh, self.codes = {}, {}, {}
        self.polls = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def issue(self, address):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        self.access[access] = self.refresh[refresh] = address
        return {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}

    def grant(self, address):
        """The `oauth` of a request to connect."""
        token = self.issue(address)["refresh_token"]
        return {"client_id": "app", "refresh_token": token, "token_url": f"{self.url}/token"}

    def token(self, form):
        address = None
        if form.get("client_id") != "app":
            return {"error": "invalid_client"}
        if form["grant_type"] == "refresh_token":
            address = self.refresh.pop(form["refresh_token"], None)
        elif form["grant_type"] == "authorization_code":
            proof = hashlib.sha256(form["code_verifier"].encode()).digest()
            challenge = base64.urlsafe_b64encode(proof).decode().rstrip("=")
            if self.codes.pop(form["code"], None) == (challenge, form["redirect_uri"]):
                address = self.signs_in
        elif form["device_code"] == "device":
            self.polls += 1
            if self.polls % 2:
                return {"error": "authorization_pending"}
            address = self.signs_in
        return self.issue(address) if address else {"error": "invalid_grant"}


class _Endpoints(BaseHTTPRequestHandler):
    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        if self.path.startswith("/info"):  # Dovecot asks whose token this is.
            address = self.server.access.get(query["token"])
            return self.answer({"email": address} if address else {"error": "invalid_token"})
        code = secrets.token_hex()
        self.server.codes[code] = (query["code_challenge"], query["redirect_uri"])
        back = f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"
        return self.answer({}, Location=back)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        offer = {"device_code": "device", "user_code": "WXYZ-1234", "interval": 0}
        offer["verification_uri"] = f"{self.server.url}/enter"
        self.answer(offer if self.path == "/device" else self.server.token(form))

    def answer(self, data, **headers):
        body = json.dumps(data).encode()
        self.send_response(302 if headers else 400 if "error" in data else 200)
        headers |= {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
