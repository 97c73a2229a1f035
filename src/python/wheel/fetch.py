"""Installs what a wheel is built with from conda-forge, into a folder of the build."""

import argparse
import asyncio
import shutil
from pathlib import Path

from rattler import RepoDataRecord, VirtualPackage, VirtualPackageOverrides, install, solve

LIBRARIES = [
    "hdf5 2.* nompi*",  # a parallel one would bring its own MPI
    "blosc 1.*",
    "font-ttf-dejavu",
    "json-c",
    "libdeflate",
    "liblzf",
    "libpng 1.6.*",
    "libtiff >=4.5,<5",
    "lz4-c",
    "pkg-config",
    "xxhash",
    "yaml 0.2.*",
    "zlib",
    "zstd",
]
CUDA = [
    "cuda-nvcc-impl",
    "cuda-nvrtc-dev",
    "cuda-nvtx-dev",
    "libcublas-dev",
    "libcufft-dev",
    "libcusolver-dev",
]
# A gigabyte that is loaded at run time only. The build needs the headers.
CUDA_LEFT_OUT = {
    "cuda-nvrtc",
    "libcublas",
    "libcufft",
    "libcusolver",
    "libcusparse",
    "libnvjitlink",
}
# The linker has to find the compiler's own.
CUDA_LEFT_OUT |= {"libgcc", "libstdcxx"}


async def resolve(channel: str, specs: list[str]) -> dict[str, RepoDataRecord]:
    records = await solve([channel], specs, virtual_packages=VirtualPackage.detect())
    return {record.name.normalized: record for record in records}


async def fetch_libraries(channel: str, prefix: Path) -> None:
    records = await resolve(channel, LIBRARIES)
    # conda-forge has no package of stb, but Dear ImGui's has the header.
    imgui = (await resolve(channel, ["imgui"]))["imgui"]
    await install([*records.values(), imgui], prefix, show_progress=False)
    shutil.copy2(prefix / "include/imstb_truetype.h", prefix / "include/stb_truetype.h")


def cuda_for_driver() -> str | None:
    """CUDA 13.0, or for an older driver the CUDA 12 that it came with."""
    for package in VirtualPackage.detect(VirtualPackageOverrides.from_env()):
        found = package.into_generic()
        if found.name.normalized == "__cuda":
            major, minor = found.version.as_major_minor() or (0, 0)
            if major >= 13:
                return "13.0"
            if major == 12:
                return f"12.{minor}"
    return None


async def fetch_cuda(channel: str, prefix: Path, version: str | None) -> None:
    if version == "auto":
        version = cuda_for_driver()
    if version:
        records = await resolve(channel, [f"cuda-version {version}.*", *CUDA])
        needed = [record for name, record in records.items() if name not in CUDA_LEFT_OUT]
        await install(needed, prefix, show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channel")
    parser.add_argument("what", choices=["libraries", "cuda"])
    parser.add_argument("prefix", type=Path)
    parser.add_argument("cuda_version", nargs="?", default="auto")
    args = parser.parse_args()
    if args.what == "libraries":
        asyncio.run(fetch_libraries(args.channel, args.prefix))
    else:
        asyncio.run(fetch_cuda(args.channel, args.prefix, args.cuda_version))


if __name__ == "__main__":
    main()
