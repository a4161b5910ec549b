#!/usr/bin/env bash
# Runs `dinwatch analyze` on an emulated Cortex-A53 and natively, on the same sound, and compares them.
# Needs Debian 12 and `make test`'s environment. It says nothing about speed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd); bin=$root/.venv/bin
rig=$(mktemp -d); trap 'rm -r "$rig"' EXIT; chmod 755 "$rig"; cd "$rig"

apt-get -qq download qemu-user-static 2>/dev/null; dpkg -x qemu-user-static*.deb qemu
mkdir -p apt/{lists,archives}/partial arm/proc; : > apt/status
arm64=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::lists=$rig/apt/lists"
       -o "Dir::State::status=$rig/apt/status" -o "Dir::Cache=$rig/apt")
apt-get "${arm64[@]}" update
apt-get "${arm64[@]}" -y -d --no-install-recommends install python3 libstdc++6 >/dev/null
for package in apt/archives/*.deb; do dpkg -x "$package" arm; done
# LiteRT reads the processor's description, and crashes on the host's.
for core in $(seq 0 $(($(nproc) - 1))); do
  printf 'processor\t: %d\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
  printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n'
done > arm/proc/cpuinfo
"$bin/uv" --quiet pip install --python "$bin/python" --python-platform aarch64-manylinux_2_36 --python-version 3.11 --target site "$root"

"$bin/python" -c "import pathlib, dinwatch_deploy.demo.streets as s; s.write_street(pathlib.Path('street.wav'), s.STREETS['synthetic-high-street'])"
analyze=(-m dinwatch analyze street.wav --full-scale-db 130 --format jsonl)
"$bin/python" "${analyze[@]}" > native.jsonl
env -i PYTHONPATH="$rig/site" qemu/usr/bin/qemu-aarch64-static -cpu cortex-a53 -L arm arm/usr/bin/python3.11 "${analyze[@]}" > arm.jsonl
"$bin/python" - <<'END'
import json
native, arm = ([json.loads(line) for line in open(f"{name}.jsonl")] for name in ("native", "arm"))
pairs = [(a[k], b[k]) for a, b in zip(native, arm, strict=True) for k in a if isinstance(a[k], float) and a[k]]
worst = max(abs(b / a - 1) for a, b in pairs)
print(f"{len(arm)} windows, {len(pairs)} values; the largest difference is {worst:.3%}")
raise SystemExit(worst > 0.01)
END
