"""A small DNS server on loopback, over UDP and TCP, whose records a test edits as it goes.

    with Dns() as dns:
        dns.set("example.test", "TXT", "v=spf1 ip4:127.0.0.1 -all")
        dns.set("example.test", "MX", "10 mail.example.test.")
        dns.fail("_dmarc.example.test")        # SERVFAIL; or dns.fail(name, SILENCE)
        ...                                    # POSTWICKET_DNS=dns.address

It asks no other server: a name that it lacks does not exist.
"""

import socketserver
import threading

import dns.message
import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.rrset
from dns.rdtypes.ANY.TXT import TXT

SERVFAIL, SILENCE = "servfail", "silence"


class Dns:
    def __init__(self, ttl=0):
        """With the default `ttl`, no client caches a record, nor the lack of one."""
        self.ttl = ttl
        self.records, self.faults = {}, {}
        self.asked = []  # Each question, as (name, type).

    def __enter__(self):
        self.servers = bound_pair()
        self.address = f"127.0.0.1:{self.servers[0].server_address[1]}"
        for server in self.servers:
            server.zone, server.daemon_threads = self, True
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def set(self, name, kind, *values):
        """Replace the records of one type. TXT values are plain text, others as in a zone file."""
        self.records[name.lower().rstrip("."), kind] = [record(kind, value) for value in values]

    def fail(self, name, how=SERVFAIL):
        """Fail every question about the name, or about all names if it is "*". None mends it."""
        self.faults[name] = how

    def answer(self, wire, *, udp):
        query = dns.message.from_wire(wire)
        question = query.question[0]
        name, kind = str(question.name).lower().rstrip("."), dns.rdatatype.to_text(question.rdtype)
        self.asked.append((name, kind))
        response = dns.message.make_response(query, recursion_available=True)
        fault = self.faults.get(name) or self.faults.get("*")
        if fault == SILENCE:
            return None
        if fault:
            response.set_rcode(dns.rcode.SERVFAIL)
        else:
            self.fill(response, name, kind)
        limit = max(query.payload, 512) if udp else 65535
        return response.to_wire(max_size=limit, prefer_truncation=True, prepend_length=not udp)

    def fill(self, response, name, kind):
        if alias := self.records.get((name, "CNAME")):
            response.answer.append(dns.rrset.from_rdata_list(f"{name}.", self.ttl, alias))
            name = str(alias[0].target).rstrip(".")
        if found := self.records.get((name, kind)):
            response.answer.append(dns.rrset.from_rdata_list(f"{name}.", self.ttl, found))
            return
        soa = f"ns.test. host.test. 1 1 1 1 {self.ttl}"
        response.authority.append(dns.rrset.from_text(".", self.ttl, "IN", "SOA", soa))
        if not any(known == name and values for (known, _), values in list(self.records.items())):
            response.set_rcode(dns.rcode.NXDOMAIN)


def record(kind, value):
    if kind != "TXT":
        return dns.rdata.from_text("IN", kind, value, origin=dns.name.root, relativize=False)
    data = value.encode()
    return TXT("IN", "TXT", [data[at : at + 255] for at in range(0, len(data) or 1, 255)])


def bound_pair():
    while True:
        tcp = socketserver.ThreadingTCPServer(("127.0.0.1", 0), OverTcp)
        try:
            return tcp, socketserver.UDPServer(tcp.server_address, OverUdp)
        except OSError:
            tcp.server_close()


class OverUdp(socketserver.BaseRequestHandler):
    def handle(self):
        wire, connection = self.request
        if answer := self.server.zone.answer(wire, udp=True):
            connection.sendto(answer, self.client_address)


class OverTcp(socketserver.StreamRequestHandler):
    def handle(self):
        wire = self.rfile.read(int.from_bytes(self.rfile.read(2)))
        self.wfile.write(self.server.zone.answer(wire, udp=False) or b"")
