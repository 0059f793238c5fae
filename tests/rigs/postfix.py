"""A real Postfix on loopback that relays everything to one address and looks nothing up."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from rigs.mailpit import listening
from rigs.programs import free_port, need, until

MAIN = """
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
maillog_file = {folder}/log
maillog_file_prefixes = {folder}
myhostname = out.shop.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
mydestination =
alias_maps =
relayhost = [127.0.0.1]:{to_port}
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
smtp_tls_security_level = may
"""
MASTER = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
error unix - - n - - error
retry unix - - n - - error
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


@contextmanager
def postfix(to_port):
    """Yields the port that it listens on."""
    program, port = need("postfix", "apt-get install postfix"), free_port()
    if os.geteuid():
        pytest.skip("Postfix starts only as root: run the tests as root")
    with tempfile.TemporaryDirectory(prefix="postfix-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("config", "queue", "data"):
            (folder / part).mkdir()
        shutil.chown(folder / "data", "postfix")
        for file, text in (("main.cf", MAIN), ("master.cf", MASTER)):
            (folder / "config" / file).write_text(
                text.format(folder=folder, port=port, to_port=to_port)
            )
        command = [program, "-c", folder / "config"]
        subprocess.run([*command, "start"], check=True, capture_output=True)
        try:
            until(lambda: listening(port), "Postfix to listen")
            yield port
        finally:
            subprocess.run([*command, "abort"], capture_output=True)
