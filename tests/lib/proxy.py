"""A loopback proxy that opens TLS with a certificate authority of its own, as companies' do."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading
from pathlib import Path

import world

HOST = "model.test"
FOLDER = Path("/srv/proxy")
CERTIFICATES = f"""mkdir -p {FOLDER}; cd {FOLDER}
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
$new -subj /CN=proxy -keyout ca.key -out proxy-ca.pem -addext keyUsage=keyCertSign
$new -subj /CN={HOST} -keyout host.key -out host.pem -CA proxy-ca.pem -CAkey ca.key \
    -addext subjectAltName=DNS:{HOST} -addext basicConstraints=CA:FALSE
"""


def relay(one, other):
    while True:
        for source in select.select([one, other], [], [])[0]:
            data = source.recv(1 << 20)
            if not data:
                return
            (other if source is one else one).sendall(data)


class Tunnel(socketserver.StreamRequestHandler):
    """Leads to the mock model for HOST, and nowhere else."""

    def handle(self):
        request = self.rfile.readline().split()[:2]
        while self.rfile.readline().strip():
            continue
        if request != [b"CONNECT", f"{HOST}:443".encode()]:
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with (
            contextlib.suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection(("127.0.0.1", self.server.model_port)) as model,
        ):
            relay(client, model)


@contextlib.contextmanager
def running(mock):
    """Gives its address. Its authority's certificate is proxy-ca.pem in FOLDER."""
    world.sh(CERTIFICATES)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        server.model_port = int(mock.url.rpartition(":")[2])
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.tls.load_cert_chain(FOLDER / "host.pem", FOLDER / "host.key")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()
