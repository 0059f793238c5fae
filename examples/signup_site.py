"""A small site that confirms a new account with a code by email. signup_agent.py signs up here."""

import secrets
import smtplib
import threading
from contextlib import contextmanager
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl


class Forms(BaseHTTPRequestHandler):
    """POST /signup takes `email`. POST /confirm takes `email` and `code`."""

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        site, address = self.server, form.get("email", "")
        if self.path == "/signup":
            site.codes[address] = f"{secrets.randbelow(900_000) + 100_000}"
            self.send_code(address, site.codes[address])
            self.answer(200, "We have emailed you a code.")
        elif address in site.codes and site.codes.pop(address) == form.get("code"):
            site.members.add(address)
            self.answer(200, "Welcome. Your account is ready.")
        else:
            self.answer(403, "That code is wrong. Sign up again.")

    def send_code(self, address, code):
        mail = EmailMessage()
        mail["From"], mail["To"] = "Fernleaf <accounts@fernleaf.test>", address
        mail["Subject"] = "Confirm your Fernleaf account"
        mail.set_content(f"Your confirmation code is {code}. It expires in 10 minutes.")
        with smtplib.SMTP("127.0.0.1", self.server.smtp_port, "fernleaf.test") as smtp:
            smtp.send_message(mail)

    def answer(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


@contextmanager
def running(smtp_port):
    """The site, on a free port. It has a `url` and a set of `members`."""
    with HTTPServer(("127.0.0.1", 0), Forms) as site:
        site.smtp_port, site.codes, site.members = smtp_port, {}, set()
        site.url = f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
