"""Redraws chart.png with each node's annoyance at every reading: python chart.py HOST PORT"""

import json
import sys
from collections import defaultdict, deque
from datetime import datetime

from matplotlib.figure import Figure
from paho.mqtt import subscribe

points = defaultdict(lambda: deque(maxlen=450))  # an hour


def draw(client, userdata, message):
    reading = json.loads(message.payload)
    if reading["valid"] and reading["annoyance"] is not None:
        points[reading["node"]].append((datetime.fromisoformat(reading["start"]), reading["annoyance"]))
        figure = Figure(figsize=(9, 4), layout="constrained")
        axes = figure.add_subplot(ylim=(0, 10), ylabel="annoyance", xlabel="UTC")
        for node, own in points.items():
            axes.plot(*zip(*sorted(own), strict=True), ".-", label=node)  # a backlog comes out of order
        axes.legend()
        figure.savefig("chart.png")


subscribe.callback(draw, "dinwatch/+/reading", qos=1, hostname=sys.argv[1], port=int(sys.argv[2]))
