"""Hosts beyond the broker, inside the world's own network: names, a resolver, an authority that
the system trusts, and servers.

Their addresses are routed to the loopback device but are on no device, so to the broker they are
other machines'. No packet leaves the world.
"""

import collections
import contextlib
import http.server
import itertools
import os
import socket
import socketserver
import ssl
import threading
from pathlib import Path

import brokering
import world

FOLDER = Path("/srv/outside")
CA_FILE = FOLDER / "ca.pem"
PUBLIC, PRIVATE = "203.0.113.", "10.9.0."
OWN = "198.51.100.1"  # a public address of this machine
RESOLVER = PRIVATE + "253"
NEW = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"

Request = collections.namedtuple("Request", "method target headers")


class Handler(http.server.BaseHTTPRequestHandler):
    """What a host's `answer` gets. It has `command`, `path`, `headers` and `wfile` too."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self.serve

    def serve(self):
        self.server.requests.append(Request(self.command, self.path, self.headers))
        self.server.answer(self)

    def log_message(self, *_):
        pass

    def pieces(self):
        """The request's body, as it comes."""
        if self.headers["Transfer-Encoding"]:
            while size := int(self.rfile.readline(), 16):
                yield self.rfile.read(size)
                self.rfile.readline()
            self.rfile.readline()
            return
        left = int(self.headers["Content-Length"] or 0)
        while left and (piece := self.rfile.read(min(left, 1 << 20))):
            left -= len(piece)
            yield piece

    def body(self):
        return b"".join(self.pieces())

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body=b"", status=200, headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.begin(status, {"Content-Length": len(body), **(headers or {})})
        if self.command != "HEAD":
            self.wfile.write(body)

    def stream(self, pieces, status=200, headers=None):
        """Sends each piece as a chunk, as soon as there is one."""
        self.begin(status, {"Transfer-Encoding": "chunked", **(headers or {})})
        for piece in filter(None, pieces):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")


def greet(request):
    request.body()
    request.reply(f"hello from {request.server.name}\n")


class Host(socketserver.ThreadingTCPServer):
    """A server. `connections` counts all that reached it, and `requests` lists those in HTTP."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def __init__(self, name, address, port, tls, handler, answer):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        super().__init__((address, port), handler)
        self.name, self.address, self.port = name, address, self.server_address[1]
        self.tls, self.answer = tls, answer
        self.forget()
        threading.Thread(target=self.serve_forever, args=(3600,), daemon=True).start()

    def forget(self):
        self.connections, self.requests = 0, []

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)

    def finish_request(self, request, client_address):
        with contextlib.suppress(OSError, ValueError):
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)


class Outside:
    """Make one for each world. Its servers last as long as the world does."""

    def __init__(self):
        self.hosts, self.addresses, self.lookups = [], {}, []
        self.numbers = itertools.count(10)
        self.resolver_lock = threading.Lock()  # hold it, and the resolver is silent
        world.sh(
            f"""ip route add local {PUBLIC}0/24 dev lo; ip route add local {PRIVATE}0/24 dev lo
            ip address add {OWN}/32 dev lo
            mkdir -p {FOLDER}; cd {FOLDER}
            {NEW} -subj /CN=outside -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
            cp ca.pem /usr/local/share/ca-certificates/outside.crt
            cp ca.pem /etc/ssl/certs/$(openssl x509 -noout -hash -in ca.pem).0
            cat ca.pem >>/etc/ssl/certs/ca-certificates.crt
            rm -f /etc/resolv.conf; echo nameserver {RESOLVER} >/etc/resolv.conf
            sed -i 's/^hosts:.*/hosts: files dns/' /etc/nsswitch.conf"""
        )
        resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        resolver.bind((RESOLVER, 53))
        threading.Thread(target=self.resolve, args=(resolver,), daemon=True).start()

    def resolve(self, resolver):
        """Notes each name that /etc/hosts lacks, and answers that there is none."""
        while True:
            query, peer = resolver.recvfrom(512)
            labels, at = [], 12
            while length := query[at]:
                labels.append(query[at:][: length + 1][1:].decode())
                at += 1 + length
            self.lookups.append(".".join(labels))
            question = query[: at + 5][12:]
            with self.resolver_lock:
                resolver.sendto(query[:2] + b"\x81\x83\0\1\0\0\0\0\0\0" + question, peer)

    def name(self, name, address=None, private=False):
        """Gives the name's address, which is a new one unless it has one or is given one."""
        if name not in self.addresses:
            fresh = f"{PRIVATE if private else PUBLIC}{next(self.numbers)}"
            self.addresses[name] = address or fresh
            with open("/etc/hosts", "a") as hosts:
                print(self.addresses[name], name, file=hosts)
        return self.addresses[name]

    def certify(self, name):
        """The files of a certificate for the name, and of its key."""
        files = FOLDER / f"{name}.pem", FOLDER / f"{name}.key"
        world.sh(
            f"""cd {FOLDER}; {NEW} -subj /CN={name} -out {files[0]} -keyout {files[1]} \
            -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
            -addext subjectAltName=DNS:{name}"""
        )
        return files

    def host(self, name, answer=greet, port=443, tls=None, handler=Handler, **where):
        """A server at NAME:PORT, with TLS unless the port is 80 or `tls` is False; a name for `tls`
        is whose certificate it shows. `where` is as for name(). For another protocol than HTTP,
        give a socketserver `handler`."""
        context = None
        if tls or (tls is None and port != 80):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self.certify(tls if isinstance(tls, str) else name))
        self.hosts.append(Host(name, self.name(name, **where), port, context, handler, answer))
        return self.hosts[-1]

    def forget(self):
        self.lookups.clear()
        for host in self.hosts:
            host.forget()


def configure(text, name="outside"):
    """Puts sections into the broker's config, in one step."""
    path = brokering.DROP_INS / f"{name}.conf"
    os.rename(world.write(f"{path}.new", text), path)


def service(name, *lines, kind="service", members="%chat-members"):
    return "\n".join((f"[{kind} {name}]", f"members = {members}", *lines, ""))


def tunnel(name, *lines, **options):
    return service(name, *lines, kind="tunnel", **options)


def start_broker(key="made-up-key-of-the-team"):
    """A broker whose upstreams lead nowhere. brokering.KEY_FILE has the key."""
    return brokering.Broker("https://model.invalid", key)


def run(script, *options, member="alice", **more):
    """Runs a script in a run of the member's."""
    return world.run(world.shell(script, *options, member=member), **more)
