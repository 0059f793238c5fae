"""A real Dovecot on loopback, in a temporary folder.

with Dovecot() as dovecot:
    user = dovecot.user()
    user.add(mail(user.address))
    inbox = user.connect(pw)
"""

import getpass
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from imapclient import IMAPClient

from rigs.programs import free_port, need, until

SENT, DRAFTS, JUNK = "Gesendet", "Entwürfe", "Unerwünscht"
_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = no
disable_plaintext_auth = no
auth_mechanisms = plain login
auth_failure_delay = 0
auth_cache_size = 0
default_internal_user = {internal}
default_internal_group = {internal_group}
default_login_user = {login}
first_valid_uid = 1
mail_location = maildir:~/mail
mail_fsync = never
mail_max_userip_connections = 50
default_process_limit = 300
default_client_limit = 1000
passdb {{
  driver = passwd-file
  args = {folder}/users/%n
  mechanisms = plain login
}}
userdb {{
  driver = static
  args = uid={internal} gid={internal_group} home={folder}/home/%n allow_all_users=yes
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = 0
  }}
}}
namespace inbox {{
  inbox = yes
{folders}
}}
"""
_FOLDER = '  mailbox "{}" {{\n    auto = subscribe\n    special_use = \\{}\n  }}'
_TLS = """
ssl = yes
ssl_cert = <{pem}
ssl_key = <{pem}
service imap-login {{
  inet_listener imaps {{
    port = {port}
  }}
}}
"""
_OAUTH = """
auth_mechanisms = plain login xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth.conf
}}
"""


class Dovecot:
    """`certificate` is trustme's, `issuer` a `rigs.issuer.Issuer`, and `extra` more settings."""

    def __init__(self, *, certificate=None, issuer=None, folders=True, extra=""):
        self.program = need("dovecot", "apt-get install dovecot-imapd")
        import grp
        import pwd

        self.folder = folder = Path(tempfile.mkdtemp(prefix="postwicket-imap-"))
        self.port, self.tls_port = free_port(), free_port()
        root = os.geteuid() == 0  # Dovecot refuses to serve mail as root.
        self.owner = "dovecot" if root else getpass.getuser()
        group = grp.getgrgid(pwd.getpwnam(self.owner).pw_gid).gr_name
        folder.chmod(0o755)
        for name in ("users", "home"):
            (folder / name).mkdir()
        shutil.chown(folder / "home", self.owner)
        roles = {SENT: "Sent", DRAFTS: "Drafts", JUNK: "Junk"} if folders else {}
        config = _CONFIG.format(
            folder=folder,
            port=self.port,
            internal=self.owner,
            internal_group=group,
            login="dovenull" if root else self.owner,
            folders="\n".join(_FOLDER.format(*pair) for pair in roles.items()),
        )
        if certificate:
            certificate.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
            config += _TLS.format(pem=folder / "tls.pem", port=self.tls_port)
        if issuer:
            lookup = f"tokeninfo_url = {issuer.url}/info?token=\nusername_attribute = email\n"
            (folder / "oauth.conf").write_text(lookup)
            config += _OAUTH.format(folder=folder)
        (folder / "dovecot.conf").write_text(config + extra + "\n", encoding="utf-8")
        self.start()

    def start(self):
        line = [self.program, "-F", "-c", self.folder / "dovecot.conf"]
        self.process = subprocess.Popen(line, start_new_session=True)
        until(self._listens, "Dovecot")

    def _listens(self):
        assert self.process.poll() is None, "Dovecot did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 5) as probe:
            return probe.recv(4) == b"* OK"
        return False

    def kill(self):
        """The master and every process of its own, with no farewell."""
        if self.process.poll() is None:
            listing = ["ps", "-o", "pid=", "--ppid", str(self.process.pid)]
            self.process.send_signal(signal.SIGSTOP)
            children = subprocess.run(listing, capture_output=True).stdout.split()
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(int(child), signal.SIGKILL)
            self.process.kill()
            self.process.wait()
            (self.folder / "run" / "master.pid").unlink(missing_ok=True)
            until(lambda: not self._port_is_taken(), "Dovecot's end")

    def _port_is_taken(self):
        with suppress(OSError), socket.create_server(("127.0.0.1", self.port)):
            return False
        return True

    def user(self, password="correct horse"):
        return User(self, password)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class User:
    """A mailbox, as its owner's mail app meets it."""

    def __init__(self, dovecot, password):
        self.dovecot, self.name = dovecot, f"u{uuid.uuid4().hex[:10]}"
        self.address = f"{self.name}@example.com"
        self.maildir = dovecot.folder / "home" / self.name / "mail"
        self._numbers = itertools.count()
        self.set_password(password)

    def set_password(self, password):
        self.password = password
        line = f"{self.address}:{{PLAIN}}{password}\n"
        (self.dovecot.folder / "users" / self.name).write_text(line, encoding="utf-8")

    @property
    def url(self):
        login = f"{quote(self.address, safe='')}:{quote(self.password, safe='')}"
        return f"imap://{login}@127.0.0.1:{self.dovecot.port}"

    def connect(self, server, *, triage=False, **fields):
        """Connect it and wait for the first sync. Triage is switched off unless asked for."""
        wanted = {"address": self.address, "imap_url": self.url} | fields
        inbox = server.call("POST", "/v1/mailboxes", wanted)
        if not triage:
            server.call("PATCH", f"/v1/inboxes/{inbox['id']}/triage", {"enabled": False})
        return synced(server, inbox)

    @contextmanager
    def app(self, folder="INBOX"):
        with IMAPClient("127.0.0.1", self.dovecot.port, ssl=False, timeout=60) as client:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.plain_login(self.address, self.password)
            client.select_folder(folder)
            yield client

    def add(self, *raws, folder="INBOX", flags=(), at=None):
        with self.app() as app:
            for raw in raws:
                app.append(folder, raw, flags, at)

    def drop_in(self, raws):
        """Put mail straight into INBOX's Maildir: quick, and it works while Dovecot is down."""
        if not self.maildir.exists():
            self.add()
        paths = []
        for raw in raws:
            name = f"{int(time.time())}.M{next(self._numbers):06}P1.rig"
            (path := self.maildir / "tmp" / name).write_bytes(raw)
            paths.append(path.rename(self.maildir / "new" / name))
        return paths

    def mail(self, folder="INBOX"):
        """(flags, bytes) of each message, oldest first."""
        with self.app(folder) as app:
            found = app.fetch(app.search(), ["FLAGS", "BODY.PEEK[]"]).values()
        return [({f.decode() for f in m[b"FLAGS"]} - {"\\Recent"}, m[b"BODY[]"]) for m in found]

    def renumber(self):
        """Give INBOX a new UIDVALIDITY and new UIDs. Dovecot must be down."""
        validity = int((self.maildir / "dovecot-uidlist").read_text().split()[1][1:])
        for index in self.maildir.glob("dovecot.*index*"):
            index.unlink()
        (self.maildir / "dovecot-uidlist").write_text(f"3 V{validity + 1000} N1\n")


def synced(server, inbox):
    """The inbox, once its earlier mail is in."""

    def probe():
        now = server.call("GET", f"/v1/inboxes/{inbox['id']}")
        return now if now["mailbox"]["last_sync_at"] and not now["mailbox"]["backlog"] else None

    return until(probe, "the first sync")
