"""Build Pillow for WebAssembly, with JPEG and PNG, as PyPI has no such wheel.

Give it the folder to write, and the address of a Debian mirror.
Run it with the Python of the environment that holds Emscripten, whose headers it uses.
"""

import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

# Each source archive, and its SHA-256. The libraries' paths are on a Debian mirror.
PILLOW = "pillow-13.1.0.tar.gz", "ba101764ecbd9860f944a0ef1ae0641c253d657d2a6a7dec971a155dd745192f"
JPEG = (
    "pool/main/libj/libjpeg-turbo/libjpeg-turbo_2.1.5.orig.tar.gz",
    "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c",
)
ZLIB = (
    "pool/main/z/zlib/zlib_1.2.13.dfsg.orig.tar.bz2",
    "71feb7947e3c00ef125f83b79a4e529bde31171e5babe48b391f06758d1ab0a1",
)

# What libjpeg-turbo's CMake would find. Under Emscripten it takes many minutes to do so.
JPEG_VALUES = {
    "JPEG_LIB_VERSION": "62",
    "VERSION": "2.1.5",
    "LIBJPEG_TURBO_VERSION_NUMBER": "2001005",
    "BITS_IN_JSAMPLE": "8",
    "BUILD": "wasm",
    "INLINE": "inline __attribute__((always_inline))",
    "THREAD_LOCAL": "",
    "CMAKE_PROJECT_NAME": "libjpeg-turbo",
    "SIZE_T": "4",
    "COPYRIGHT_YEAR": "1991-2023",
}
JPEG_FEATURES = "C_ARITH_CODING_SUPPORTED|D_ARITH_CODING_SUPPORTED|MEM_SRCDST_SUPPORTED|HAVE_BUILTIN_CTZL"
MODULES = {
    "_imaging": ["_imaging.c", "decode.c", "encode.c", "map.c", "display.c", "outline.c", "path.c", "libImaging/*.c"],
    "_imagingmath": ["_imagingmath.c"],
}
FLAGS = ["-fPIC", "-msimd128", "-fwasm-exceptions", "-sSUPPORT_LONGJMP=wasm"]


def unpack(base: str, path: str, sha256: str, folder: Path) -> Path:
    with urlopen(url := f"{base.rstrip('/')}/{path}") as response:
        data = response.read()
    if hashlib.sha256(data).hexdigest() != sha256:
        sys.exit(f"{url} is not the file that was expected.")
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        archive.extractall(folder, filter="data")
        return folder / archive.getnames()[0].split("/")[0]


def configure_jpeg(jpeg: Path) -> list[Path]:
    for template in jpeg.glob("*.h.in"):
        text = re.sub(r"@(\w+)@", lambda name: JPEG_VALUES[name[1]], template.read_text())
        text = re.sub(rf"#cmakedefine ({JPEG_FEATURES})", r"#define \1", text)
        template.with_suffix("").write_text(re.sub(r"#cmakedefine.*", "", text))
    listed = re.findall(r"set\(JPEG_SOURCES (j[^)]+)\)", (jpeg / "CMakeLists.txt").read_text())[0].split()
    return [jpeg / name for name in (*listed, "jaricom.c", "jcarith.c", "jdarith.c", "jsimd_none.c")]


def python_headers(folder: Path) -> Path:
    """This Python's, as they are on a 32-bit machine."""
    shutil.copytree(sysconfig.get_path("include"), folder)
    text = (folder / "pyconfig.h").read_text()
    text = re.sub(r"(#define (?:SIZEOF|ALIGNOF)_(?:LONG|SIZE_T|VOID_P|UINTPTR_T|PTHREAD_T)) 8", r"\1 4", text)
    text = re.sub(r"(#define ALIGNOF_MAX_ALIGN_T) \d+", r"\1 8", text)
    (folder / "pyconfig.h").write_text(re.sub(r"#define HAVE_GCC_(ASM_FOR_X|UINT128_T).*", "", text))
    return folder


def emcc(*arguments: str | Path) -> None:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["emcc", *FLAGS, *arguments], check=True, env=os.environ | {"PATH": path})


def make_pillow(target: Path, mirror: str, scratch: Path) -> None:
    download = ["download", "--quiet", "--no-deps", "--no-binary", "pillow", "--dest", str(scratch), "pillow==13.1.0"]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    pillow = unpack(scratch.as_uri(), *PILLOW, scratch)
    jpeg, zlib = (unpack(mirror, *source, scratch) for source in (JPEG, ZLIB))
    libraries = [*configure_jpeg(jpeg), *(path for path in zlib.glob("*.c") if not path.name.startswith("gz"))]
    folders = [python_headers(scratch / "include"), jpeg, zlib, pillow / "src/libImaging"]
    options = ["-O3", "-w", "-DNDEBUG", "-DHAVE_LIBJPEG", "-DHAVE_LIBZ", '-DPILLOW_VERSION="13.1.0"']
    options += ["-fvisibility=hidden", *(f"-I{folder}" for folder in folders)]
    package = shutil.copytree(pillow / "src/PIL", scratch / "built/PIL")
    for name, patterns in MODULES.items():
        own = [path for pattern in patterns for path in sorted(pillow.glob(f"src/{pattern}"))]
        groups = [own, libraries] if name == "_imaging" else [own]
        objects = [scratch / f"{name}{number}.o" for number in range(len(groups))]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda sources, output: emcc(*options, "-r", *sources, "-o", output), groups, objects))
        # Above -O1, conda-forge's binaryen rejects Emscripten's flags.
        emcc("-O1", "-sSIDE_MODULE=2", f"-sEXPORTED_FUNCTIONS=_PyInit_{name}", *objects, "-o", package / f"{name}.so")
    notices = [pillow / "LICENSE", jpeg / "LICENSE.md", jpeg / "README.ijg"]
    (package / "LICENSE").write_text("\n\n".join(path.read_text() for path in notices))
    shutil.rmtree(target, ignore_errors=True)
    shutil.move(package.parent, target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        make_pillow(Path(sys.argv[1]), sys.argv[2], Path(temporary))
