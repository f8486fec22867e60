"""Adds the licence notices of everything that a repaired wheel bundles to its dist-info/licenses folder.

Usage: add_notices.py WHEEL. The notices are those of the Debian packages that the libraries came from. A
library that came from anywhere else is an error, since its notice would be missing.
"""

import importlib.metadata
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

COMPILED_IN = [
    "/usr/include/CLI/CLI.hpp",
    "/usr/include/boost/version.hpp",
    "/usr/include/dlpack/dlpack.h",
    "/usr/include/kissfft/kissfft.hh",
    "/usr/include/nlohmann/json.hpp",
    "/usr/include/protozero/pbf_reader.hpp",
    "/usr/include/rapidjson/rapidjson.h",
    "/usr/include/xxhash.h",
]
"""A header of each library whose code becomes part of Stoker's own binaries."""

PREFACE = """\
This wheel includes the following software. Each has its notice in the folder of its name, and the licences
that those refer to under /usr/share/common-licenses are in common-licenses. The shared libraries are in
stoker.libs, where you may replace them. They are unchanged but for their names and search paths.
`apt-get source NAME=VERSION` fetches a package's source code, on the release that built this wheel: {system}.

"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def package_of(pattern: str) -> str:
    """Returns the installed package that has a file whose path matches."""
    found = subprocess.run(["dpkg-query", "--search", pattern], capture_output=True, text=True).stdout
    if not found:
        sys.exit(f"no Debian package has {pattern}, so its licence is unknown")
    return found.partition(": ")[0].partition(", ")[0]


def add_notices(root: Path) -> None:
    (licenses,) = (info / "licenses" for info in root.glob("*.dist-info"))
    # auditwheel has put a hash into each library's name.
    libraries = [re.sub(r"-[0-9a-f]{8}(?=\.)", "", path.name) for path in (root / "stoker.libs").iterdir()]
    versions = {}
    for package in map(package_of, [*(f"*/lib/*-linux-gnu/{name}" for name in libraries), *COMPILED_IN]):
        source, version = output_of(
            "dpkg-query", "-Wf", "${source:Package} ${source:Version}", package
        ).split()
        notice = Path("/usr/share/doc", package.partition(":")[0], "copyright")
        (licenses / source).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(notice, licenses / source / "copyright")
        versions[source] = version
    shutil.copytree("/usr/share/common-licenses", licenses / "common-licenses")

    versions["nanobind"] = importlib.metadata.version("nanobind") + ", from PyPI"
    (licenses / "nanobind").mkdir()
    for file in importlib.metadata.files("nanobind") or []:
        if file.name == "LICENSE":
            shutil.copyfile(str(file.locate()), licenses / "nanobind" / "LICENSE")
        elif file.name == "robin_map.h":
            # nanobind includes this hash map, whose notice is its first comment.
            (licenses / "nanobind" / "robin_map").write_text(file.read_text().partition("*/")[0] + "*/\n")

    preface = PREFACE.format(system=platform.freedesktop_os_release()["PRETTY_NAME"])
    (licenses / "README").write_text(
        preface + "".join(f"{name} {versions[name]}\n" for name in sorted(versions))
    )


def main() -> None:
    wheel = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        output_of(sys.executable, "-m", "wheel", "unpack", "--dest", folder, wheel)
        (root,) = Path(folder).iterdir()
        add_notices(root)
        wheel.unlink()
        output_of(sys.executable, "-m", "wheel", "pack", "--dest-dir", wheel.parent, root)


if __name__ == "__main__":
    main()
