# A fleet: defaults, then groups, then each node's own keys; later wins. See docs/fleet.md.
# The keys are those of config.yaml. No secret belongs here.

defaults:
  node: {timezone: Europe/London}
  audio: {device: USB Audio}
  calibration: {full_scale_db: 120.0, noise_floor_db: 29}   # until `dinwatch calibrate` on the node
  mqtt: {url: "mqtts://broker.example.org:8883"}
  ssh: "pi@{id}.local"            # for `fleet install`; or a host of your ssh_config

groups:
  pilot:                          # a group needs no keys; this one is for `push --canary pilot`
  metered:
    mqtt: {low_traffic: true}

nodes:
  main-street-01:
    groups: [pilot]
    node:
      location: {latitude: 51.539, longitude: -0.143}
      site: {id: main-street, height_m: 4, mounting: pole}
  mill-lane-02:
    groups: [metered]
    node:
      location: {latitude: 51.542, longitude: -0.139}
  station-03:

# node_list: nodes.csv            # more nodes, from a spreadsheet
