"""An installation kit: our wheel, a node's files and the script that installs them."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from wheel.wheelfile import WheelFile

import dinwatch
from dinwatch.core.errors import UserError
from dinwatch.core.files import replacing
from dinwatch_deploy.fleet.fleet_file import Fleet, Member
from dinwatch_deploy.fleet.rendering import KEY_FILE, render, uses_certificate, write_rendered
from dinwatch_deploy.fleet.vault import Vault

PYTHONS = {"bookworm": "3.11", "trixie": "3.13"}

_HERE = Path(__file__).parent
_GLIBC_MINOR = 36  # bookworm's
_WHEEL_FILE = "Wheel-Version: 1.0\nGenerator: dinwatch\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def node_wheel(folder: Path) -> Path:
    """The node's package as it is installed here. The same code always gives the same bytes."""
    package, distribution = Path(dinwatch.__file__).parent, metadata.distribution("dinwatch")
    name = f"dinwatch-{distribution.version}"
    contents = {
        f"dinwatch/{path.relative_to(package).as_posix()}": path.read_bytes()
        for path in sorted(package.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for file in ("METADATA", "entry_points.txt"):
        contents[f"{name}.dist-info/{file}"] = (distribution.read_text(file) or "").encode()
    contents[f"{name}.dist-info/WHEEL"] = _WHEEL_FILE.encode()
    os.environ.setdefault("SOURCE_DATE_EPOCH", "315532800")  # dates the RECORD file
    with WheelFile(path := folder / f"{name}-py3-none-any.whl", "w") as wheel:
        for member, content in contents.items():
            info = zipfile.ZipInfo(member)
            info.external_attr = 0o644 << 16
            wheel.writestr(info, content, zipfile.ZIP_DEFLATED)
    return path


def download_dependencies(wheel: Path, machine: str, python: str, folder: Path) -> list[Path]:
    platforms = [f"manylinux_2_{minor}_{machine}" for minor in range(17, _GLIBC_MINOR + 1)] + [
        f"manylinux2014_{machine}"
    ]
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--only-binary=:all:",
        "--python-version",
        python,
    ]
    done = subprocess.run(
        [*command, *(f"--platform={name}" for name in platforms), "--dest", folder, wheel],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise UserError(f"cannot fetch the wheels for {machine} and Python {python}:\n{done.stderr[-1500:]}")
    return [path for path in folder.glob("*.whl") if path.name != wheel.name]


def write_kit(
    fleet: Fleet, member: Member, vault: Vault, wheel: Path, extras: Sequence[Path], out: Path
) -> None:
    """A tar file with one folder, `kit`. It holds the node's private key."""
    units = _HERE / "systemd" if (_HERE / "systemd").is_dir() else _HERE.parents[2] / "systemd"
    with tempfile.TemporaryDirectory() as scratch:
        etc = Path(scratch)
        write_rendered(render(fleet, member, vault), etc)
        if vault.exists and uses_certificate(member):
            (etc / KEY_FILE).write_bytes(vault.private_key(member.id))
        with (
            replacing(out, mode=0o600) as file,
            tarfile.open(fileobj=file, mode="w", dereference=True) as kit,
        ):
            kit.add(etc, "kit/etc")
            for path in (
                wheel,
                _HERE / "install.sh",
                units / "dinwatch.service",
                units / "dinwatch.sysusers",
            ):
                kit.add(path, f"kit/{path.name}")
            for path in extras:
                kit.add(path, f"kit/offline/{path.name}")


def chosen_wheel(given: Path | None, folder: Path) -> Path:
    if given and not (given.is_file() and given.match("dinwatch-*.whl")):
        raise UserError(f"{given} is not a wheel of dinwatch; build one with: pip wheel --no-deps .")
    return Path(shutil.copy(given, folder)) if given else node_wheel(folder)
