#!/usr/bin/env python3
"""Installs edged as a service on JetPack 6 or 7, or on a PC. Safe to run again.

sudo python3 tools/install.py                  on a board with a network
python3 tools/install.py --make-bundle DIR --target jetpack7 --model MODEL.zip
sudo python3 DIR/install.py                    on a board without one
"""

import argparse
import grp
import importlib.util
import json
import os
import platform
import pwd
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    python: str  # the stock version; for a PC, the oldest
    glibc: int | None  # its minor version, on a board


TARGETS = {
    "jetpack6": Target("3.10", 35),
    "jetpack7": Target("3.12", 39),
    "pc": Target("3.11", None),
    "cpu": Target("3.10", None),
}
HERE = Path(__file__).resolve().parent
IN_BUNDLE = (HERE / "bundle.json").exists()
SOURCE = HERE if IN_BUNDLE else HERE.parent
SYSTEM_UNITS = ("edged.service", "edged-privileged.socket", "edged-privileged@.service")
KIOSK_UNIT = "edged-kiosk.service"
PROGRAM, DATA = Path("/opt/edged"), Path("/var/lib/edged")
SETTINGS, COMMAND = Path("/etc/edged/edged.toml"), Path("/usr/local/bin/edged")
BUILD_PACKAGES = ("build-essential", "python3-dev", "zlib1g-dev")  # for mappy

FIRST_SETTINGS = """\
# See docs/settings.md. After a change: sudo systemctl restart edged
format = 1
watch = [{watch}]
output = {output}
state = "/var/lib/edged/state"
models_directory = "/var/lib/edged/models"

[battery]
# For a power bank, which cannot report its charge:
# capacity_watt_hours = 100
shutdown_command = ["/opt/edged/venv/bin/edged", "system", "power-off"]
"""
WRAPPER = """\
#!/bin/sh
# The service's own edged, with the service's models.
export EDGED_MODELS="${EDGED_MODELS:-/var/lib/edged/models}"
umask 002
exec /opt/edged/venv/bin/edged "$@"
"""


class Machine:
    """Prints each change, and makes it unless this is a dry run."""

    def __init__(self, root: Path, dry_run: bool) -> None:
        self.root, self._dry_run = root, dry_run

    def at(self, path: Path | str) -> Path:
        return self.root / Path(path).relative_to("/")

    def change(self, description: str, action: Callable[[], object]) -> None:
        print(description, flush=True)
        try:
            if not self._dry_run:
                action()
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"That step failed: {error}\nMend the cause, and run the installer again.")

    def run(self, *words: object, check: bool = True) -> None:
        command = list(map(str, words))
        self.change(f"$ {shlex.join(command)}", lambda: subprocess.run(command, check=check))

    def write(self, path: Path, text: str, mode: int = 0o644) -> None:
        def action() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(mode)

        self.change(f"write {path}", action)

    def remove(self, path: Path) -> None:
        if path.exists():
            self.change(
                f"remove {path}", lambda: shutil.rmtree(path) if path.is_dir() else path.unlink()
            )


def detect_target(machine: Machine) -> str:
    release = machine.at("/etc/nv_tegra_release")
    if not release.exists():
        return "pc" if shutil.which("nvidia-smi") and sys.version_info >= (3, 11) else "cpu"
    found = re.search(r"R([0-9]+) \(release\), REVISION: ([0-9]+)", release.read_text())
    version = (int(found[1]), int(found[2])) if found else (0, 0)
    if version < (36, 4):
        sys.exit(f"{release} shows a JetPack older than 6.1, which edged needs. Upgrade the board.")
    return "jetpack6" if version[0] == 36 else "jetpack7"


def read_pins(name: str) -> list[str]:
    lines = (HERE / "pins" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def mappy_pins() -> tuple[list[str], list[str]]:
    """The wheels that build mappy, and its source."""
    pins = read_pins("mappy")
    source = [pin for pin in pins if pin.startswith("mappy")]
    return [pin for pin in pins if pin not in source], source


def requirements(target: str, options: argparse.Namespace) -> list[list[str]]:
    """Arguments for each call of pip. The lists are complete, so pip resolves nothing."""
    pins = read_pins(target)
    runtime = [pin for pin in pins if pin.startswith("onnxruntime")]
    if options.gpu_wheel:
        runtime = [str(options.gpu_wheel.resolve())]
    elif options.gpu_index:
        runtime += ["--index-url", options.gpu_index]
    elif target == "jetpack6":
        sys.exit(
            "JetPack 6's onnxruntime-gpu 1.23.0 is not on PyPI; NVIDIA's Jetson AI Lab has it, "
            "for jp6 and cu126.\nGive that index with --gpu-index, or the file with --gpu-wheel."
        )
    return [[pin for pin in pins if not pin.startswith("onnxruntime")], runtime]


def make_bundle(machine: Machine, folder: Path, target: str, options: argparse.Namespace) -> None:
    if folder.exists() and any(folder.iterdir()):
        sys.exit(f"{folder} is not empty. Give a new folder for the bundle.")
    pip, wheels = (sys.executable, "-m", "pip"), folder / "wheels"
    download = [*pip, "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    python, glibc = TARGETS[target]
    if glibc:
        platforms = ["linux", "manylinux2014", *(f"manylinux_2_{n}" for n in range(17, glibc + 1))]
        download += [f"--python-version={python}", *(f"--platform={p}_aarch64" for p in platforms)]
    # pip itself goes along, since a stock board cannot make an environment with it offline.
    for arguments in (*requirements(target, options), ["pip"]):
        machine.run(*download, "--dest", wheels, *arguments)
    if not options.no_alignment:
        (builders, source), to_folder = mappy_pins(), ("--dest", folder / "mappy")
        machine.run(*download, *to_folder, *builders)
        machine.run(
            *pip, "download", "--quiet", "--no-deps", "--no-binary=mappy", *to_folder, *source
        )
    machine.run(*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", wheels, SOURCE)
    machine.run("cp", "-r", SOURCE / "systemd", HERE / "install.py", folder)
    machine.run("mkdir", folder / "models")
    for model in options.model:
        machine.run("cp", "-r", model.resolve(), folder / "models")
    machine.write(folder / "bundle.json", json.dumps({"format": 1, "target": target}))


def install_program(machine: Machine, target: str, options: argparse.Namespace) -> None:
    """Into a new environment, so that the two builds of ONNX Runtime can never be mixed."""
    environment, previous = machine.at(PROGRAM / "venv"), machine.at(PROGRAM / "previous")
    python = environment / "bin" / "python"
    flags = ("install", "--quiet", "--no-deps")
    if IN_BUNDLE:
        wheels = sorted((HERE / "wheels").glob("*.whl"))
        pip = next(wheel for wheel in wheels if wheel.name.startswith("pip-")) / "pip"
        steps: list[tuple[object, ...]] = [
            (sys.executable, "-m", "venv", "--without-pip", environment),
            (python, pip, *flags, "--no-index", *wheels),
        ]
    else:
        lists = (*requirements(target, options), [str(SOURCE)])
        steps = [(sys.executable, "-m", "venv", environment)]
        steps += [(python, "-m", "pip", *flags, *arguments) for arguments in lists]
        if not importlib.util.find_spec("ensurepip") or not shutil.which("setfacl"):
            machine.run("apt-get", "update", "--quiet")
            machine.run("apt-get", "install", "--yes", "python3-venv", "acl")
    if machine.at("/etc/systemd/system/edged.service").exists():
        machine.run("systemctl", "stop", "edged.service")
    if environment.exists() and not previous.exists():
        machine.run("mv", environment, previous)
    try:
        machine.remove(environment)
        for step in steps:
            machine.run(*step)
    except SystemExit:
        if previous.exists():  # a failed upgrade leaves the release that worked
            machine.remove(environment)
            machine.run("mv", previous, environment)
            machine.run("systemctl", "start", "edged.service", check=False)
        raise
    machine.remove(previous)
    machine.write(machine.at(COMMAND), WRAPPER, 0o755)


def build_mappy(machine: Machine) -> str | None:
    """It has no wheel for a board. If it cannot be built, says why and what to do."""
    python = machine.at(PROGRAM / "venv/bin/python")
    install: list[object] = [python, "-m", "pip", "install", "--quiet", "--no-deps"]
    if not IN_BUNDLE:
        builders, source = mappy_pins()
        if missing_build_tools() and shutil.which("apt-get"):
            machine.run("apt-get", "update", "--quiet", check=False)
            machine.run("apt-get", "install", "--yes", *BUILD_PACKAGES, check=False)
    else:
        builders, source = (list(map(str, HERE.glob(f"mappy/*.{x}"))) for x in ("whl", "tar.gz"))
        install.append("--no-index")
        if not source:
            return "this bundle lacks mappy. Make one without --no-alignment"
    if missing := missing_build_tools():
        return (
            f"mappy cannot be built without {' and '.join(missing)}. Run `sudo apt install "
            f"{' '.join(BUILD_PACKAGES)}`, and then the installer again"
        )
    try:
        machine.run(*install, *builders)
        machine.run(*install, "--no-build-isolation", *source)
    except SystemExit:
        return "mappy failed to build. Mend the cause that pip gives above, and run this again"
    return None


def missing_build_tools() -> list[str]:
    found = {
        "a C compiler": shutil.which("gcc"),
        "Python's headers": Path(sysconfig.get_path("include"), "Python.h").exists(),
        "zlib's headers": Path("/usr/include/zlib.h").exists(),
    }
    return [name for name, is_there in found.items() if not is_there]


def set_up_service(machine: Machine, options: argparse.Namespace) -> None:
    for group in {"video", "render"} - {group.gr_name for group in grp.getgrall()}:
        machine.run("groupadd", "--system", "--force", group)
    if "edged" not in {user.pw_name for user in pwd.getpwall()}:
        account = ("--system", "--user-group", "--home-dir", DATA, "--shell", "/usr/sbin/nologin")
        machine.run("useradd", *account, "--groups", "video,render", "edged")
    if person := os.environ.get("SUDO_USER"):
        machine.run("usermod", "--append", "--groups", "edged", person)
    for folder in (DATA, DATA / "state", DATA / "models", options.output):
        if not machine.at(folder).exists():
            machine.run(
                "install", "-d", "-m", "2775", "-o", "edged", "-g", "edged", machine.at(folder)
            )
    grant(machine, options.output, "rwX")
    grant(machine, options.minknow, "rX")

    if not machine.at(SETTINGS).exists():
        watch, output = (
            json.dumps(str(p), ensure_ascii=False) for p in (options.minknow, options.output)
        )
        machine.write(machine.at(SETTINGS), FIRST_SETTINGS.format(watch=watch, output=output))
    store = machine.at(DATA / "models")
    for model in (*options.model, *(sorted(HERE.glob("models/*")) if IN_BUNDLE else ())):
        edged = machine.at(PROGRAM / "venv/bin/edged")
        machine.run(edged, "models", "import", model, "--models-directory", store)
    machine.run("chown", "-R", "edged:edged", store)
    machine.run("chmod", "-R", "g+w", store)

    for unit in (*SYSTEM_UNITS, KIOSK_UNIT):
        machine.write(unit_path(machine, unit), (SOURCE / "systemd" / unit).read_text())
    machine.run("systemctl", "daemon-reload")
    machine.run("systemctl", "enable", "--now", "edged-privileged.socket", "edged.service")
    if not options.no_kiosk:
        machine.run("systemctl", "--global", "enable", KIOSK_UNIT)


def grant(machine: Machine, folder: Path, rights: str) -> None:
    """To what the folder holds, and to what is made in it later. Owners and modes stay."""
    if not machine.at(folder).exists() and rights == "rX":
        print(f"{folder} does not exist. Once MinKNOW has made it, run the installer again.")
        return
    for parent in map(machine.at, folder.parents[:-1]):
        if parent.exists() and not parent.stat().st_mode & 0o001:
            machine.run("setfacl", "-m", "u:edged:X", parent)
    # A file system without ACLs, such as exFAT, has its rights set by how it is mounted.
    machine.run(
        "setfacl",
        "-R",
        "-m",
        f"u:edged:{rights},d:u:edged:{rights}",
        machine.at(folder),
        check=False,
    )


def unit_path(machine: Machine, unit: str) -> Path:
    return machine.at(f"/etc/systemd/{'user' if unit == KIOSK_UNIT else 'system'}/{unit}")


def uninstall(machine: Machine) -> None:
    machine.run(
        "systemctl", "disable", "--now", "edged.service", "edged-privileged.socket", check=False
    )
    machine.run("systemctl", "--global", "disable", KIOSK_UNIT, check=False)
    for unit in (*SYSTEM_UNITS, KIOSK_UNIT):
        machine.remove(unit_path(machine, unit))
    for path in (COMMAND, PROGRAM, "/var/cache/edged"):
        machine.remove(machine.at(path))
    machine.run("systemctl", "daemon-reload")
    print(f"Kept: the calls, {DATA}, {SETTINGS} and the user edged, who owns them.")


def parse_options() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--minknow", type=absolute, default="/var/lib/minknow/data", help="MinKNOW's data folder")
    add("--output", type=absolute, default=DATA / "calls", help="where calls are published")
    add("--model", type=absolute, action="append", default=[], help="a model's folder or zip")
    add("--target", choices=TARGETS, help="default: this machine's kind")
    add("--gpu-wheel", type=Path, help="an onnxruntime-gpu wheel to use")
    add("--gpu-index", help="a package index to take onnxruntime-gpu from")
    add("--no-kiosk", action="store_true", help="do not open the dashboard at login")
    add("--no-alignment", action="store_true", help="do not build mappy, which --reference needs")
    add("--make-bundle", type=absolute, metavar="DIR", help="prepare an offline install")
    add("--uninstall", action="store_true", help="remove the program, and keep all data")
    add("--dry-run", action="store_true", help="print the steps, and change nothing")
    add("--root", type=absolute, default="/", help="a prefix for every path, for testing")
    options = parser.parse_args()
    for path in filter(None, (*options.model, options.gpu_wheel)):
        if not path.exists():
            parser.error(f"{path} does not exist.")
    if options.root == Path("/") and not (options.dry_run or options.make_bundle) and os.geteuid():
        parser.error("Run this with sudo, or look first with --dry-run.")
    return options


def main() -> None:
    options = parse_options()
    machine = Machine(options.root, options.dry_run)
    os.umask(0o022)
    if options.uninstall:
        uninstall(machine)
        return
    target = options.target or detect_target(machine)
    if options.make_bundle:
        make_bundle(machine, options.make_bundle, target, options)
        return
    if (
        IN_BUNDLE
        and (bundled := json.loads((HERE / "bundle.json").read_text())["target"]) != target
    ):
        sys.exit(f"This bundle is for {bundled}, and this machine is {target}. Make another.")
    wanted = (TARGETS[target].python, "aarch64")
    actual = (".".join(platform.python_version_tuple()[:2]), platform.machine())
    if TARGETS[target].glibc and actual != wanted and not options.dry_run:
        sys.exit(
            f"{target} needs the board's own Python {wanted[0]}. Run: sudo /usr/bin/python3 ..."
        )
    print(f"Installing for {target}{' (dry run)' if options.dry_run else ''}.")
    install_program(machine, target, options)
    problem = None if options.no_alignment else build_mappy(machine)
    set_up_service(machine, options)
    if problem:
        print(f"Everything but alignment to a reference is installed: {problem}.")
    print("Log in again to join the group edged, then check the machine with: edged doctor")


if __name__ == "__main__":
    main()
