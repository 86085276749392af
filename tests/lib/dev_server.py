"""A member's own server, on their own localhost, for the tests of `usher connect`."""

import contextlib

import world

# The first line that a client sends chooses what is done.
SERVER = """
import hashlib, socket, struct, sys, threading
def serve(client):
    lines = client.makefile("rb")
    word = lines.readline().strip()
    if word == b"echo":
        while data := lines.read1(65536):
            client.sendall(data)
    elif word == b"digest":
        client.sendall(hashlib.sha256(lines.read()).hexdigest().encode())
    elif word == b"speak-first":
        client.sendall(b"that is all")
        client.shutdown(socket.SHUT_WR)
        print(lines.read().decode(), flush=True)
    elif word == b"reset":
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    elif word == b"linger":
        client.sendall(b"here")
        threading.Event().wait()
    else:
        client.sendall(sys.argv[1].encode())
    lines.close()
    client.close()
def listen(listener):
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()
threading.Thread(target=listen, args=[socket.create_server(("127.0.0.1", 3000))]).start()
ipv6 = socket.create_server(("::1", 3006), family=socket.AF_INET6)
print("ready", flush=True)
listen(ipv6)
"""


@contextlib.contextmanager
def serving(member="alice", argv=None):
    """A run that has said "ready". The usual one answers an empty line with the member's name."""
    world.protect("network = listed")
    argv = argv or ["python3", "-c", SERVER, member]
    with world.spawn([world.USHER, "run", "-u", member, "command", *argv]) as run:
        try:
            assert run.stdout.readline() == "ready\n", run.stderr.read()
            yield run
        finally:
            run.terminate()
