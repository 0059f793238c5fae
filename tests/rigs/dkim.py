"""Perl's Mail::DKIM, a verifier that shares no code with us."""

import subprocess

import pytest

from rigs.programs import need

VERIFIER = """
use Mail::DKIM::Verifier; use Mail::DKIM::DNS; use Net::DNS::Resolver;
my ($host, $port) = split /:/, shift;
Mail::DKIM::DNS::resolver(Net::DNS::Resolver->new(nameservers => [$host], port => $port));
binmode STDIN; my $dkim = Mail::DKIM::Verifier->new(Strict => 1); $dkim->load(\\*STDIN);
print $dkim->result;
"""


def verifier(zone):
    """A function from a raw message to b"pass", b"fail" and so on."""
    perl = need("perl", "apt-get install libmail-dkim-perl")
    if subprocess.run([perl, "-MMail::DKIM", "-e1"], capture_output=True).returncode:
        pytest.skip("Mail::DKIM is not installed: apt-get install libmail-dkim-perl")
    return lambda raw: subprocess.check_output([perl, "-e", VERIFIER, zone.address], input=raw)
