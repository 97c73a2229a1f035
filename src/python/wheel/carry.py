"""Copies the fetched libraries that libh5mill needs into the wheel, and makes them private.

Their files get new names, so that the loader never takes another package's copy for ours. So do
their symbols, because a library in the process's global scope would otherwise come before them.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

UNWINDER = "libgcc_s.so.1"  # a process must have only one, and every system has it
CXX_LIBRARY = "libstdc++.so.6"
# Only HDF5's driver for S3 calls these, and h5mill does not use it. They would bring OpenSSL.
STUBBED = ("libaws-", "libcurl.")
STUBBED_SYMBOLS = ("aws_", "curl_")
STUBS = "libh5mill-stubs.so"
# Packages whose files are compiled into libh5mill.
EMBEDDED = ("fonts/DejaVuSansMono.ttf", "include/imstb_truetype.h")


@dataclass(frozen=True)
class Package:
    name: str
    description: str
    folder: Path  # in the package cache


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def needed_by(library: Path) -> list[str]:
    return run("patchelf", "--print-needed", library).split()


def symbols(library: Path, which: str) -> set[str]:
    """Of `which`, --defined-only or --undefined-only, without versions and their names."""
    rows = (line.split() for line in run("nm", "-D", "-P", which, library).splitlines())
    return {row[0].partition("@")[0] for row in rows if row[1] != "A"}


def private_name(soname: str) -> str:
    return "libh5mill-" + soname.removeprefix("lib")


def owners_of_files(prefix: Path) -> dict[str, Package]:
    owners = {}
    for path in (prefix / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        description = "{name} {version}, build {build}: {license}".format_map(record)
        package = Package(record["name"], description, Path(record["extracted_package_dir"]))
        owners.update(dict.fromkeys(record["files"], package))
    return owners


def system_cxx_suits(library: Path) -> bool:
    """Whether the system's C++ library is there, and new enough."""
    listing = subprocess.run(["ldd", library], env={"PATH": os.defpath}, capture_output=True)
    lines = (listing.stdout + listing.stderr).decode().splitlines()
    return not any(CXX_LIBRARY in line and "not found" in line for line in lines)


def copy_needed(library: Path, owners: dict[str, Package], folder: Path) -> dict[str, Path]:
    """Copies what `library` needs, directly or not. Returns the copies by their old sonames."""
    copies: dict[str, Path] = {}
    pending = [soname for soname in needed_by(library) if soname != CXX_LIBRARY]
    while pending:
        soname = pending.pop()
        file = f"lib/{soname}"
        if soname in copies or file not in owners or soname.startswith((UNWINDER, *STUBBED)):
            continue
        copy = copies[soname] = folder / private_name(soname)
        # The installed HDF5 would look for plugins in the build's temporary folder, which anybody
        # could create again. The file in the cache does not name it.
        shutil.copy(owners[file].folder / file, copy)
        run("strip", "--strip-unneeded", copy)
        needed = needed_by(copy)
        if CXX_LIBRARY in needed and system_cxx_suits(copy):
            needed.remove(CXX_LIBRARY)
        pending += needed
    if not any(soname.startswith("libhdf5.") for soname in copies):
        raise SystemExit("libh5mill was linked to another HDF5 than the one that was fetched")
    return copies


def build_stubs(compiler: str, callers: list[Path], stubs: Path, work: Path) -> None:
    """Each returns a null pointer, so that the driver would fail to start."""
    wanted = {name for caller in callers for name in symbols(caller, "--undefined-only")}
    names = sorted(name for name in wanted if name.startswith(STUBBED_SYMBOLS))
    source = work / "stubs.c"
    source.write_text("".join(f"void *{name}(void) {{ return 0; }}\n" for name in names))
    run(compiler, "-shared", "-fPIC", "-s", f"-Wl,-soname,{stubs.name}", "-o", stubs, source)


def relink(file: Path, copies: dict[str, Path], new_symbols: Path) -> None:
    needed = needed_by(file)
    renames = [(old, copies[old].name) for old in needed if old in copies]
    stubbed = [old for old in needed if old.startswith(STUBBED)]
    if stubbed:
        renames.append((stubbed.pop(), STUBS))
    options = [word for old in stubbed for word in ("--remove-needed", old)]
    options += [word for pair in renames for word in ("--replace-needed", *pair)]
    if options:
        run("patchelf", *options, file)
    run("patchelf", "--rename-dynamic-symbols", new_symbols, file)


def copy_licences(packages: set[Package], folder: Path) -> None:
    for package in packages:
        # GCC's libraries keep theirs among the installed files.
        places = [package.folder / "info/licenses", package.folder / "share/licenses"]
        found = [place for place in places if place.is_dir()]
        if not found:
            raise SystemExit(f"found no licence of {package.name}")
        for place in found:
            shutil.copytree(place, folder / package.name, dirs_exist_ok=True)
    (folder / "README").write_text(
        "This wheel holds files from these packages of conda-forge, whose recipes name the\n"
        "sources. The libraries were stripped, and their sonames and symbols renamed.\n"
        "Of imgui it holds only stb_truetype, which is in the public domain.\n"
        "This software is based in part on the work of the Independent JPEG Group.\n\n"
        + "".join(sorted(f"{package.description}\n" for package in packages))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where the packages were fetched to")
    parser.add_argument("library", type=Path, help="libh5mill.so in the wheel, which is changed")
    parser.add_argument("licences", type=Path, help="a folder to create")
    parser.add_argument("compiler")
    args = parser.parse_args()

    folder = args.library.parent / ".libs"
    folder.mkdir(exist_ok=True)
    owners = owners_of_files(args.prefix)
    copies = copy_needed(args.library, owners, folder)
    carried = [*copies.values(), folder / STUBS]
    with tempfile.TemporaryDirectory() as work:
        build_stubs(args.compiler, list(copies.values()), folder / STUBS, Path(work))
        defined = {name for file in carried for name in symbols(file, "--defined-only")}
        new_symbols = Path(work) / "symbols"
        new_symbols.write_text("".join(f"{name} h5m_{name}\n" for name in sorted(defined)))
        for file in [args.library, *carried]:
            relink(file, copies, new_symbols)
    for file in carried:
        run("patchelf", "--set-soname", file.name, file)
        run("patchelf", "--set-rpath", "$ORIGIN", file)
    used = [*EMBEDDED, *(f"lib/{soname}" for soname in copies)]
    copy_licences({owners[file] for file in used}, args.licences)


if __name__ == "__main__":
    main()
