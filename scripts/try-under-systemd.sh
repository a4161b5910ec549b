#!/usr/bin/env bash
# Runs the shipped unit under a real systemd, as PID 1 of private namespaces, with a broker and an ALSA
# test device inside them. Needs root, systemd, mosquitto and `make test`'s environment. Changes nothing outside.
set -euo pipefail

if [ "${1:-}" = --inside ]; then
  [ $$ -eq 1 ] || exit 1
  mount -t tmpfs none /run; mkdir /run/rig; mount --bind "$2" /run/rig
  for file in passwd group; do mount --bind /run/rig/$file /etc/$file; done
  mount -o remount,bind,ro /
  mount --bind /proc/sys /proc/sys; mount -o remount,bind,ro /proc/sys
  mount -t sysfs -o ro sysfs /sys; mount -t cgroup2 none /sys/fs/cgroup
  for folder in /tmp /var/tmp /var/lib /dev; do mount -t tmpfs -o mode=755 none $folder; done
  mount --bind /run/rig/opt /opt
  mknod -m666 /dev/null c 1 3; mknod -m666 /dev/zero c 1 5; mknod -m666 /dev/full c 1 7; mknod -m666 /dev/urandom c 1 9
  mkdir /dev/pts /dev/shm /dev/snd; mknod -m660 /dev/snd/timer c 116 33; chgrp audio /dev/snd/timer
  mount --make-rshared /  # among these namespaces only; credentials are handed over by a mount
  exec env -i container=rig SYSTEMD_UNIT_PATH=/run/rig/units SYSTEMD_GENERATOR_PATH=/nonexistent \
    /lib/systemd/systemd --system --unit=rig.target
fi

root=$(cd "$(dirname "$0")/.." && pwd)
rig=$(mktemp -d); chmod 755 "$rig"; cd "$rig"
mkdir -p units/dinwatch.service.d home opt/dinwatch
"$root/.venv/bin/uv" --quiet venv --python /usr/bin/python3 opt/dinwatch/venv --relocatable
"$root/.venv/bin/uv" --quiet pip install --link-mode copy --python opt/dinwatch/venv "$root"
{ cat /etc/passwd; echo 'dinwatch:x:990:990::/run/rig/home:/usr/sbin/nologin'; } > passwd
{ cat /etc/group; echo 'dinwatch:x:990:'; } > group
echo 'pcm.wired { type file; slave.pcm { type null }; file "/dev/null"; infile "/run/rig/noise.raw"; hint.description w }' > home/.asoundrc
"$root/.venv/bin/python" -c "import numpy as n; n.random.normal(0, .002, 8000000).astype('f').tofile('noise.raw')"
echo secret > password; mosquitto_passwd -c -b passwords n1 secret; chmod 600 password
printf 'user root\nlistener 1883 127.0.0.1\npassword_file /run/rig/passwords\n' > mosquitto.conf
cat > config.yaml <<END
node: {id: n1}
audio: {device: wired}
calibration: {full_scale_db: 120}
mqtt: {url: "mqtt://127.0.0.1", username: n1, password_credential: broker}
storage: {max_megabytes: 5}
END
cp "$root/systemd/dinwatch.service" units/
cat > units/dinwatch.service.d/rig.conf <<END
[Service]
ExecStart=
ExecStart=/opt/dinwatch/venv/bin/dinwatch run --config /run/rig/config.yaml
ExecStartPre=sh -c 'true 2>&1 </dev/snd/timer | sed "s/^/sound device: /"; true'
LoadCredential=broker:/run/rig/password
StandardOutput=append:/run/rig/log
WatchdogSec=4
RestartSec=1
END
printf '[Service]\nExecStart=/usr/sbin/mosquitto -c /run/rig/mosquitto.conf\n' > units/broker.service
printf '[Unit]\nWants=broker.service dinwatch.service\n' > units/rig.target
for target in sysinit basic; do printf '[Unit]\nDefaultDependencies=no\n' > units/$target.target; done

group=$(findmnt -nft cgroup2 -o TARGET)/dinwatch-rig-$$; mkdir "$group"
sh -c "echo \$\$ > $group/cgroup.procs && exec unshare -mpnuiC -f --kill-child --mount-proc bash $root/scripts/try-under-systemd.sh --inside $rig" </dev/null &
sleep 1; init=$(pgrep -P $!)
trap 'kill -9 $init; wait; sleep 1; cat log; find "$group" -depth -type d -exec rmdir {} \;; rm -r "$rig"' EXIT
inside() { nsenter -t "$init" -m -p -n "$@"; }
show() { inside systemctl show dinwatch -p ActiveState -p NRestarts -p StatusText -p Result | paste -sd' '; }

sleep 8; echo "running: $(show)"
inside /opt/dinwatch/venv/bin/dinwatch status --config /run/rig/config.yaml | grep -E '^(faults|microphone|readings|backlog|clock|memory|cpu)' || true
inside systemctl kill -s KILL broker; sleep 10; echo "10 s without a broker: $(show)"
inside systemctl kill --kill-whom=main -s STOP dinwatch; sleep 25; echo "after a freeze: $(show)"
inside systemctl stop dinwatch; echo "stopped: $(show)"
