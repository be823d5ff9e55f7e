"""Rewrites the installer's lists in tools/pins from pyproject.toml. Needs uv, and the network.

Apart from mappy only wheels are allowed, so this also checks that all resolves for each board.
"""

import subprocess
from pathlib import Path

import tomli

from tools.install import TARGETS

ROOT = Path(__file__).resolve().parents[1]
# JetPack 6's ONNX Runtime fails to import under NumPy 2, which CuPy 14 demands. That wheel is
# not on PyPI, so its dependencies are taken from the CPU build of the same version.
RUNTIMES = {
    "jetpack6": ["onnxruntime==1.23.0", "numpy<2", "cupy-cuda12x<14"],
    "jetpack7": ["onnxruntime-gpu>=1.32", "cupy-cuda13x"],
    "pc": ["onnxruntime-gpu", "cupy-cuda13x"],
    "cpu": ["onnxruntime>=1.23"],
}


def main() -> None:
    project = tomli.loads((ROOT / "pyproject.toml").read_text())["project"]
    common = [name for name in project["dependencies"] if not name.startswith("onnxruntime")]
    common += [name for name in project["optional-dependencies"]["adaptive"] if "[" not in name]
    for name, target in TARGETS.items():
        where = ["--python-version", target.python, "--only-binary", ":all:"]
        if target.glibc:
            where += ["--python-platform", f"aarch64-manylinux_2_{target.glibc}"]
        else:
            where += ["--universal"]
        pinned = resolve([*common, *RUNTIMES[name]], where)
        if name == "jetpack6":
            pinned = pinned.replace("onnxruntime==", "onnxruntime-gpu==")
        save(name, pinned)
    builders = ["cython", "setuptools>=70.1"]  # which makes wheels by itself from that version
    oldest = ["--python-version", TARGETS["cpu"].python]
    save("mappy", resolve([*project["optional-dependencies"]["align"], *builders], oldest))


def resolve(wanted: list[str], where: list[str]) -> str:
    return subprocess.run(
        ["uv", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *where],
        input="\n".join(wanted),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout


def save(name: str, pinned: str) -> None:
    (ROOT / "tools" / "pins" / f"{name}.txt").write_text(f"# From tools/pin.py.\n{pinned}")


if __name__ == "__main__":
    main()
