# A dinwatch node. Every key is described in docs/configuration.md.
# Relative paths are taken from this file's folder. Try it with: dinwatch check --config config.yaml

node:
  id: main-street-01             # part of every topic; unique in the fleet
  # location: {latitude: 51.539, longitude: -0.143}
  # timezone: Europe/London
  # site: {id: main-street, height_m: 4, mounting: pole}   # change the id when the node is moved

audio:
  device: USB Audio              # part of a name from `dinwatch devices`
  # channels: [3, 4]             # on a larger card; or [1] for one microphone

calibration:
  # Annoyance depends on absolute level, so there is no default. Run `dinwatch calibrate`, or give the
  # dB SPL of a full-scale sine: 94 less the sensitivity in dBFS, so 120 for a -26 dBFS microphone.
  # full_scale_db: 120.0         # or one for each channel: [120.0, 119.5]
  # noise_floor_db: 29           # the microphone's own noise, dB(A)
  # response_file: umik.txt      # the maker's calibration file; or one for each channel

levels:
  third_octaves: false

# model:
#   file: adapted.tflite         # instead of the shipped model
#   sound_field: diffuse         # in a room or a cabin

mqtt:
  url: mqtt://127.0.0.1:1883     # mqtts:// for TLS
  # prefix: dinwatch
  # protocol: 3.1.1              # only for a broker without MQTT 5; refusals then go unseen
  # username: main-street-01
  # password_file: /etc/dinwatch/password
  # ca_file: /etc/dinwatch/ca.crt
  # cert_file: /etc/dinwatch/node.crt
  # key_file: /etc/dinwatch/node.key
  # low_traffic: true            # compressed batches every 5 minutes, for a metered link

storage:
  directory: /var/lib/dinwatch
  max_megabytes: 1000

# summaries: {interval_minutes: 15, threshold_db: 70}   # daily ones need node.timezone
# alerts:
#   laeq_db: {above: 75, clear_below: 70, hold_s: 60}
# formats: {home_assistant: true}                       # or fiware, sensorthings

# clock:
#   always_trusted: true         # only with a battery-backed clock
