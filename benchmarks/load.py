"""10,000 simulated nodes on one connection: PORT RATE SECONDS FIRST_ROUND.

Packets are made by hand, so that the load leaves the machine to the hub.
"""

import json
import socket
import struct
import sys
import threading
import time

from tests.rig.readings import health, reading

NODES = 10_000
_READINGS_PER_HEALTH = 7.5


def _publish(topic: str, payload: str, mid: int) -> bytes:
    body = (
        struct.pack("!H", len(topic))
        + topic.encode()
        + struct.pack("!H", mid % 65_535 + 1)
        + payload.encode()
    )
    return bytes([0x32, len(body) % 128 + 128, len(body) // 128]) + body


def main(port: int, rate: float, seconds: float, first_round: int) -> None:
    connection = socket.create_connection(("127.0.0.1", port))
    connection.sendall(b"\x10\x10\x00\x04MQTT\x04\x02\x00\x00\x00\x04load")
    threading.Thread(target=lambda: list(iter(lambda: connection.recv(65_536), b"")), daemon=True).start()
    report, began_s, sent, total = json.dumps(health()), time.time(), 0, round(rate * seconds)
    while sent < total:
        due, packets = min(total, int((time.time() - began_s) * rate)), []
        template = json.dumps(reading("SEQ", time.time() - 8, 64.37))
        for number in range(sent, due):
            root = f"dinwatch/node-{number % NODES:05}"
            packets.append(
                _publish(
                    f"{root}/reading",
                    template.replace('"SEQ"', str(first_round + number // NODES)),
                    2 * number,
                )
            )
            if number % _READINGS_PER_HEALTH < 1:
                packets.append(_publish(f"{root}/health", report, 2 * number + 1))
        connection.sendall(b"".join(packets))
        sent = due
        time.sleep(0.02)
    time.sleep(0.5)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]))
