"""Unpack qemu, and a Python with the SDK's runtimes for x86-64 and for ARM, into the folder given.

It needs Debian 12. It installs nothing, and leaves the host's apt state alone. The host's own architecture
gets a Python too, so that x86 and ARM hosts take the same steps.
"""

import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}  # Debian's names, and those of qemu and pip
PYTHON = ["python3-minimal", "libpython3-stdlib", "libstdc++6"]
WHEELS = ["numpy", "pillow", "onnxruntime", "ai-edge-litert"]
GLIBC_MINORS = range(17, 37)  # up to Debian 12's; pip takes only the platform tags that it is given

APT_CONFIG = """
#clear APT::Architectures;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Architectures {{ "amd64"; "arm64"; }};
APT::Install-Recommends "false";
Acquire::Languages "none";
Dir::Cache "{state}";
Dir::State "{state}";
Dir::State::status "/dev/null";
"""

# ONNX Runtime reads this file on ARM, and qemu 7 would show it the host's.
CORTEX_A72 = """\
processor\t: 0
Features\t: fp asimd evtstrm aes pmull sha1 sha2 crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3
"""


def run(*line: str | Path) -> None:
    subprocess.run(line, check=True)


def unpack_packages(config: Path, packages: list[str], root: Path) -> None:
    """To apt nothing is installed, so it fetches every dependency too."""
    run("apt-get", "-qq", "-c", config, "install", "--download-only", *packages)
    for package in config.parent.glob("archives/*.deb"):
        run("dpkg-deb", "--extract", package, root)
        package.unlink()


def add_wheels(root: Path, machine: str) -> None:
    """The versions are those of this environment, so that only the processor differs."""
    python = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in GLIBC_MINORS)]
    options = ["--quiet", "--no-warn-conflicts", "--only-binary=:all:", f"--target={root / 'wheels'}"]
    options += [f"--python-version={python}", *(f"--platform={tag}_{machine}" for tag in tags)]
    run(sys.executable, "-m", "pip", "install", *options, *(f"{name}=={version(name)}" for name in WHEELS))


def make_emulators(folder: Path, state: Path) -> None:
    state.chmod(0o755)  # apt downloads as a user of its own
    config = state / "apt.conf"
    config.write_text(APT_CONFIG.format(state=state))
    (state / "lists/partial").mkdir(parents=True)
    run("apt-get", "-qq", "-c", config, "update")
    unpack_packages(config, ["qemu-user-static"], state / "qemu")
    for architecture, machine in MACHINES.items():
        root = folder / machine
        unpack_packages(config, [f"{name}:{architecture}" for name in PYTHON], root)
        add_wheels(root, machine)
        shutil.copy(state / f"qemu/usr/bin/qemu-{machine}-static", root / "qemu")
    loader = folder / "x86_64/lib64/ld-linux-x86-64.so.2"
    loader.unlink()  # an absolute link, which leads nowhere on an ARM host
    loader.symlink_to(f"../lib/x86_64-linux-gnu/{loader.name}")
    (folder / "aarch64/proc").mkdir(exist_ok=True)
    (folder / "aarch64/proc/cpuinfo").write_text(CORTEX_A72)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    with tempfile.TemporaryDirectory() as state:
        make_emulators(folder, Path(state))
