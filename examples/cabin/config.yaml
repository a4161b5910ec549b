# A node at a seat. Every key is described in docs/configuration.md.

node:
  id: seat-5a
  site: {id: row-5-seat-a, height_m: 1.1, mounting: headrest}

audio:
  device: USB Audio

calibration:
  full_scale_db: 130.0           # this microphone's; a propeller's tones pass 100 dB

model:
  sound_field: diffuse           # sound arrives from all sides
  # file: cabin.tflite           # from `dinwatch adapt --field diffuse`; the shipped 0-10 scale is of streets

mqtt:
  url: mqtt://127.0.0.1:1883     # without a broker in flight, readings wait in the outbox

storage:
  directory: /var/lib/dinwatch
