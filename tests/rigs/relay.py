"""A scripted, rude SMTP relay on loopback, in threads of its own.

    with Relay() as relay:
        relay.on("RCPT", "550 5.1.1 No such user", to="gone@example.org")
        relay.on("END", HANG_UP, times=1)   # keeps the message, then never confirms it
        stop = relay.on("DATA", Block())    # stop.reached.wait(); kill the sender; stop.release()
        ...                                 # send to relay.url, then read relay.accepted

The steps are CONNECT, EHLO, STARTTLS, AUTH, MAIL, RCPT, DATA, BODY (354 has been said and none
of the message read) and END (all of it has been read). At END the message counts as accepted
unless the script answers 4xx or 5xx, as at a relay that has queued it and then fails.
"""

import base64
import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

HANG_UP = object()
STEPS = ("CONNECT", "EHLO", "STARTTLS", "AUTH", "MAIL", "RCPT", "DATA", "BODY", "END")
EXTENSIONS = ("SIZE 100000000", "8BITMIME", "SMTPUTF8")


@dataclass
class Slow:
    seconds: float


class Block:
    """Stops at a step until released, then carries on."""

    def __init__(self):
        self.reached = threading.Event()
        self.released = threading.Event()

    def release(self):
        self.released.set()


@dataclass
class Accepted:
    sender: str
    recipients: list[str]
    raw: bytes
    options: list[str]
    tls: bool
    user: str | None


@dataclass
class Rule:
    step: str
    action: object
    to: str | None
    times: float


class Relay(socketserver.ThreadingTCPServer):
    """`tls` is a server's SSLContext. `login` is (user, password or token) and demands AUTH."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, *, port=0, tls=None, implicit_tls=False, login=None, extensions=EXTENSIONS):
        super().__init__(("127.0.0.1", port), Session)
        self.port = self.server_address[1]
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.tls, self.implicit_tls = tls, implicit_tls
        self.login, self.extensions = login, extensions
        self.accepted: list[Accepted] = []
        self.commands: list[str] = []
        self.sessions: list[Session] = []
        self.rules: list[Rule] = []
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.hang_up()
        self.behave()

    def on(self, step, action, *, to=None, times=float("inf")):
        """At `step`, answer with a line, HANG_UP, be Slow(seconds) or Block(). Returns `action`."""
        assert step in STEPS
        self.rules.append(Rule(step, action, to, times))
        return action

    def behave(self):
        """Forget the script."""
        rules, self.rules = self.rules, []
        for rule in rules:
            if isinstance(rule.action, Block):
                rule.action.release()

    def hang_up(self):
        for session in self.sessions:
            with suppress(OSError):
                session.request.shutdown(socket.SHUT_RDWR)

    def copies(self, recipient):
        """How many messages were accepted for the recipient."""
        return sum(recipient in message.recipients for message in self.accepted)

    def action(self, step, to):
        with self.lock:
            for rule in self.rules:
                if rule.step == step and rule.times > 0 and rule.to in (None, to):
                    rule.times -= 1
                    return rule.action
        return None


class Session(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.sessions.append(self)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.secure, self.user, self.sender = False, None, None
        self.lines = self.request.makefile("rb")
        with suppress(OSError):
            if self.server.implicit_tls:
                self.start_tls()
            self.answer("CONNECT", "220 rude.example ESMTP")
            while True:
                verb, _, rest = self.read().decode().rstrip("\r\n").partition(" ")
                self.server.commands.append(verb.upper())
                getattr(self, f"do_{verb.upper()}", self.unknown)(rest)
        self.lines.close()
        self.request.close()

    def read(self):
        if not (line := self.lines.readline()):
            raise ConnectionError
        return line

    def say(self, line):
        self.request.sendall(line.encode() + b"\r\n")

    def answer(self, step, usual, *, to=None, keep=None):
        """Answer as scripted, or else as usual. True if the answer was not a refusal."""
        action = self.server.action(step, to)
        line = action if isinstance(action, str) else usual
        agreed = not line.startswith(("4", "5"))
        if keep and agreed:
            self.server.accepted.append(keep)
        if action is HANG_UP:
            raise ConnectionError
        if isinstance(action, Slow):
            time.sleep(action.seconds)
        if isinstance(action, Block):
            action.reached.set()
            action.released.wait()
        if line:
            self.say(line)
        if line.startswith("421"):
            raise ConnectionError
        return agreed

    def start_tls(self):
        self.lines.close()
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.lines, self.secure = self.request.makefile("rb"), True

    def unknown(self, _):
        self.say("502 5.5.1 Not implemented")

    def do_EHLO(self, _):
        offers = ["rude.example", *self.server.extensions]
        if self.server.tls and not self.secure:
            offers.append("STARTTLS")
        elif self.server.login:
            offers.append("AUTH PLAIN XOAUTH2")
        self.answer("EHLO", "".join(f"250-{offer}\r\n" for offer in offers) + "250 HELP")

    def do_HELO(self, _):
        self.answer("EHLO", "250 rude.example")

    def do_STARTTLS(self, _):
        if self.answer("STARTTLS", "220 2.0.0 Go ahead"):
            self.start_tls()

    def do_AUTH(self, rest):
        user, secret = self.server.login
        right = (f"\0{user}\0{secret}", f"user={user}\1auth=Bearer {secret}\1\1")
        given = base64.b64decode(rest.split()[1]).decode()
        # It quotes the credentials back, so that a test can see whether they are passed on.
        usual = "235 2.7.0 Welcome" if given in right else f"535 5.7.8 Wrong: {rest} {given!r}"
        self.user = user if self.answer("AUTH", usual) else None

    def do_MAIL(self, rest):
        sender, options = re.fullmatch(r"(?i)FROM:<(.*)>(.*)", rest).groups()
        usual = "530 5.7.0 Log in first" if self.server.login and not self.user else "250 2.1.0 Ok"
        if self.answer("MAIL", "503 5.5.1 Nested MAIL" if self.sender is not None else usual):
            self.sender, self.options, self.recipients = sender, options.split(), []

    def do_RCPT(self, rest):
        recipient = re.fullmatch(r"(?i)TO:<(.*)>", rest)[1]
        if self.answer("RCPT", "250 2.1.5 Ok", to=recipient):
            self.recipients.append(recipient)

    def do_DATA(self, _):
        if not self.answer("DATA", "354 Go ahead"):
            return
        if not self.answer("BODY", ""):
            raise ConnectionError
        raw = b"".join(line.removeprefix(b".") for line in iter(self.read, b".\r\n"))
        message = Accepted(self.sender, self.recipients, raw, self.options, self.secure, self.user)
        self.sender = None
        self.answer("END", "250 2.0.0 Queued", keep=message)

    def do_RSET(self, _):
        self.sender = None
        self.say("250 2.0.0 Ok")

    def do_NOOP(self, _):
        self.say("250 2.0.0 Ok")

    def do_QUIT(self, _):
        self.say("221 2.0.0 Bye")
        raise ConnectionError
