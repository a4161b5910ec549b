#!/bin/sh
# Installs or upgrades the node from the kit that this script lies in. Run it as root; run it again at will.
#   --dry-run        say what would change
#   --prefix DIR     put everything under DIR, and touch no service unless DIR/bin/systemctl exists
#   --wait SECONDS   for the first reading to be delivered (default 120)
set -eu
umask 022
kit=$(cd "$(dirname "$0")" && pwd)
prefix='' dry_run='' wait_s=120 changed=''
while [ $# -gt 0 ]; do
  case $1 in
    --dry-run) dry_run=1 ;;
    --prefix) prefix=$2; shift ;;
    --wait) wait_s=$2; shift ;;
    *) echo "unknown option $1" >&2; exit 2 ;;
  esac
  shift
done
opt=$prefix/opt/dinwatch etc=$prefix/etc/dinwatch unit=$prefix/etc/systemd/system/dinwatch.service
wheel=$(ls "$kit"/dinwatch-*.whl)
release=$opt/releases/$({ cat "$wheel"; /usr/bin/python3 -V 2>&1 || true; } | sha256sum | cut -c1-12)

# Announces a change, and succeeds unless this is a dry run.
change() { changed=1; echo "${dry_run:+would }$1"; [ -z "$dry_run" ]; }
fail() { echo "$1" >&2; exit 1; }
has_service() { [ -z "$prefix" ] || [ -x "$prefix/bin/systemctl" ]; }
service() { ! has_service || "$prefix/bin/systemctl" "$@"; }
node() {
  # As the daemon's user, to find what only root could read or write
  if [ -z "$prefix" ]; then runuser -u dinwatch -- "$opt/venv/bin/dinwatch" "$@" --config "$etc/config.yaml"
  else "$opt/venv/bin/dinwatch" "$@" --config "$etc/config.yaml"; fi
}
is_healthy() {
  deadline=$(($(date +%s) + wait_s))
  while has_service && ! node status --format json 2>/dev/null | grep -q '"readings":[1-9].*"delivered":[1-9]'; do
    [ "$(date +%s)" -lt $deadline ] || { echo "no reading was delivered in $wait_s s"; node check 2>&1 || true; return 1; }
    sleep 1
  done
  node check 2>&1
}

[ -n "$prefix" ] || [ "$(id -u)" = 0 ] || fail "run this as root"
packages='python3-venv libportaudio2' arch=''
if [ "$(getconf LONG_BIT)" = 32 ]; then
  echo "32-bit systems are untested, and need Python 3.11 and the internet"
  [ ! -d "$kit/offline" ] || fail "an offline bundle is for 64-bit systems"
  # Their kernel is often 64-bit, which would make pip choose the wrong runtime.
  packages="$packages libopenblas0 libsndfile1" arch=linux32
fi
missing=''
for package in $packages; do
  dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
if [ -n "$missing" ] && change "install$missing"; then
  if [ -d "$kit/offline" ]; then
    dpkg -i "$kit"/offline/*.deb >/dev/null || fail "this node lacks$missing; bundle those packages with --deb"
  else
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null
  fi
  [ -d "$release" ] || release=$opt/releases/$({ cat "$wheel"; /usr/bin/python3 -V 2>&1; } | sha256sum | cut -c1-12)
fi

if ! grep -qs '^dinwatch:' "$prefix/etc/passwd" && change "add the user dinwatch"; then
  install -D -m 644 "$kit/dinwatch.sysusers" "$prefix/etc/sysusers.d/dinwatch.conf"
  systemd-sysusers ${prefix:+--root "$prefix"} 2>/dev/null || [ -n "$prefix" ]
fi

if [ ! -e "$release/complete" ] && change "install $(basename "$wheel") as release ${release##*/}"; then
  /usr/bin/python3 -m venv --clear "$release"
  if [ -d "$kit/offline" ]; then set -- --no-index --find-links "$kit/offline"; else set -- --prefer-binary; fi
  $arch "$release/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check "$@" "$wheel" ||
    { rm -r "$release"; fail "the new release could not be installed; nothing was changed"; }
  sync "$release" -f && touch "$release/complete"
fi

differing=''
for file in $(cd "$kit/etc" && find . -type f); do
  cmp -s "$kit/etc/$file" "$etc/$file" || differing="$differing ${file#./}"
done
cmp -s "$kit/dinwatch.service" "$unit" || differing="$differing dinwatch.service"
before=$(readlink "$opt/venv" || true)
[ "$before" = "$release" ] || differing="$differing the-release"

if [ -z "$differing" ]; then
  if ! service is-active --quiet dinwatch && change "start the service"; then service restart dinwatch; fi
  [ -n "$changed" ] || echo "nothing to change"
  [ -n "$dry_run" ] || is_healthy || fail "the node is not healthy"
  exit 0
fi
change "replace$differing" || exit 0

point_at() { ln -sfn "$1" "$opt/venv.new" && mv -T "$opt/venv.new" "$opt/venv"; }
put() {
  install -D -m "$1" "$2" "$3.new"
  [ -n "$prefix" ] || [ "$1" = 644 ] || chgrp dinwatch "$3.new"
  sync "$3.new" && mv "$3.new" "$3"
}
mkdir -p "$etc" "$prefix/usr/local/bin"
if [ -z "$before" ] && [ -d "$opt/venv" ]; then fail "$opt/venv was installed by hand; remove it first"; fi
rm -rf "$opt/before" && mkdir -m 700 "$opt/before"
cp -a "$etc" "$opt/before/etc"
[ ! -e "$unit" ] || cp -a "$unit" "$opt/before/"
# A new configuration makes the daemon forget the pushed one, which going back must restore.
pushed=$prefix/var/lib/dinwatch/updates.json
[ ! -e "$pushed" ] || cp -a "$pushed" "$opt/before/"

for file in $(cd "$kit/etc" && find . -type f ! -name config.yaml) config.yaml; do
  case $file in *.key) mode=640 ;; *) mode=644 ;; esac
  put $mode "$kit/etc/$file" "$etc/$file"
done
put 644 "$kit/dinwatch.service" "$unit"
point_at "$release"
ln -sfn "$opt/venv/bin/dinwatch" "$prefix/usr/local/bin/dinwatch"
service daemon-reload
service enable --quiet dinwatch
service restart dinwatch || true

if is_healthy; then
  for old in "$opt"/releases/*; do [ "$old" = "$release" ] || [ "$old" = "$before" ] || rm -r "$old"; done
  exit 0
fi
[ -n "$before" ] || fail "installed, but not healthy"
service stop dinwatch || true
cp -a "$opt/before/etc/." "$etc/"
cp -a "$opt/before/dinwatch.service" "$unit"
[ ! -e "$opt/before/updates.json" ] || cp -a "$opt/before/updates.json" "$pushed"
point_at "$before"
service daemon-reload
service restart dinwatch || true
fail "not healthy, so it went back to release ${before##*/} and its configuration"
