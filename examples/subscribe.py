import json
import sys

from paho.mqtt import subscribe


def show(client, userdata, message):
    reading = json.loads(message.payload)
    print(reading["node"], reading["start"], reading["annoyance"], reading["laeq_db"], flush=True)


subscribe.callback(show, "dinwatch/+/reading", qos=1, hostname=sys.argv[1], port=int(sys.argv[2]))
