"""A name server on loopback, over UDP and TCP."""

import threading

from dnslib import QTYPE, RCODE, RR, DNSRecord
from dnslib.server import DNSHandler, DNSLogger, DNSServer

from support.ports import free_port
from support.waiting import PATIENCE

UDP_LIMIT = 512


class Resolver:
    """Answers from the records given to `publish`. A test may set `failing` to the types that get
    SERVFAIL, and clear `awake[type]` to hold answers back."""

    def __init__(self) -> None:
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.queries: list[tuple[str, str, str]] = []  # name, type, transport
        self.failing: set[str] = set()
        self.awake = {"A": threading.Event(), "AAAA": threading.Event()}
        self.wake()
        self._records: list[RR] = []
        self._servers = [
            DNSServer(self, "127.0.0.1", port, tcp, DNSLogger(logf=lambda _: None)).server
            for tcp in (False, True)]
        for server in self._servers:
            server.daemon_threads = False  # so that closing waits for the answers under way
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, *lines: str) -> None:
        """Replaces all records with these, as a zone file has them."""
        self._records = RR.fromZone("\n".join(lines))

    def sleep(self) -> None:
        for event in self.awake.values():
            event.clear()

    def wake(self) -> None:
        for event in self.awake.values():
            event.set()

    def close(self) -> None:
        self.wake()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def resolve(self, query: DNSRecord, handler: DNSHandler) -> DNSRecord:
        name, kind = query.q.qname, QTYPE[query.q.qtype]
        self.queries.append((str(name), kind, handler.protocol))
        self.awake[kind].wait(PATIENCE)
        reply, records = query.reply(), self._records
        if kind in self.failing:
            reply.header.rcode = RCODE.SERVFAIL
            return reply
        for alias in records:
            if alias.rtype == QTYPE.CNAME and alias.rname == name:
                reply.add_answer(alias)
                name = alias.rdata.label
        found = [record for record in records if record.rname == name]
        reply.add_answer(*(record for record in found if record.rtype == query.q.qtype))
        reply.header.rcode = RCODE.NOERROR if found else RCODE.NXDOMAIN
        if handler.protocol == "udp" and len(reply.pack()) > UDP_LIMIT:
            reply = query.reply()
            reply.header.tc = 1
        return reply
