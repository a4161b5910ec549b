import contextlib
import select
import socket
import threading


class Proxy:
    """A faulty link to a port on loopback. `verdict` sees what the client sends: pass, swallow or cut."""

    def __init__(self, port, verdict=lambda data: "pass"):
        self.target, self.verdict = port, verdict
        self.server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self.server.getsockname()[1]}"
        self.connections = self.bytes = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.server.shutdown(socket.SHUT_RDWR)
        self.server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.server.accept()[0]
                self.connections += 1
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        with (
            contextlib.suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.target)) as broker,
        ):
            for end in (client, broker):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([client, broker], [], [])[0]:
                    data = end.recv(65_536)
                    self.bytes += len(data)
                    verdict = self.verdict(data) if end is client else "pass"
                    if not data or verdict == "cut":
                        return
                    if verdict == "pass":
                        (broker if end is client else client).sendall(data)
