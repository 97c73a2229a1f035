#!/usr/bin/env bash
# Installs what h5mill needs and this Debian or Ubuntu machine lacks.
# With --tests, also what the tests need, their Python packages in .venv included.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

packages=(build-essential cmake pkg-config libhdf5-dev libyaml-dev liblz4-dev libzstd-dev
    libdeflate-dev libblosc-dev liblzf-dev libxxhash-dev libpng-dev libjson-c-dev libstb-dev
    fonts-dejavu-core libtiff-dev libopenblas0)
test_packages=(libcmocka-dev zlib1g-dev hdf5-tools netcdf-bin clang clang-format clang-tidy libclang-rt-dev
    shellcheck python3 python3-venv git file groff-base cdo nco ccache ninja-build strace libtiff-tools)

say() {
    echo "install-dependencies: $*" >&2
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        say "this needs root, and there is no sudo: $*"
        return 1
    fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ ^installed ]]
}

install_missing() {
    local missing=() package
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    # One stale source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq || say "apt-get update failed; trying with the lists at hand"
    # Where there is no such package, the sanitizer runtimes come with clang.
    if ! apt-cache show libclang-rt-dev >/dev/null 2>&1; then
        mapfile -t missing < <(printf '%s\n' "${missing[@]}" | grep -vx libclang-rt-dev)
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=120 "${missing[@]}"
}

# The tests start a private Slurm, so the system's services must stay off, now and after a reboot.
# A subshell, for the trap.
install_slurm() (
    local policy=/usr/sbin/policy-rc.d services=(slurmctld slurmd) service status=0
    # A cluster's own Slurm is left alone, as is a munge that is in use.
    if has sbatch || is_installed slurmd || is_installed slurmctld; then
        return 0
    fi
    is_installed munge || services+=(munge)
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod 755 "$policy"
    fi
    for service in "${services[@]}"; do
        if "$policy" "$service" start >/dev/null 2>&1; then
            say "$policy would start $service, so Slurm is left out and its tests will be skipped"
            return 0
        fi
    done
    install_missing slurm-wlm munge || status=$?
    for service in "${services[@]}"; do
        if is_installed "$service"; then
            as_root update-rc.d "$service" disable
        fi
    done
    return "$status"
)

# The distribution's toolkit can replace a working driver, so that choice is left to the user.
advise_on_cuda() {
    [[ -e /proc/driver/nvidia/version ]] || has nvidia-smi || return 0
    if ! has nvcc && [[ ! -x ${CUDA_HOME:-/usr/local/cuda}/bin/nvcc && ! -x /usr/local/cuda/bin/nvcc ]]; then
        say "there is an NVIDIA driver but no nvcc, so h5mill will be built for the CPU alone."
        say "To use the GPU, install the CUDA Toolkit, 11.8 or later and no newer than the version"
        say "that nvidia-smi shows: NVIDIA's cuda-toolkit package, or the distribution's"
        say "nvidia-cuda-toolkit. Then delete build/ and run this again."
    fi
}

install_python_packages() {
    local stamp=.venv/requirements.txt
    cmp -s tests/requirements.txt "$stamp" && return 0
    say "installing the Python packages of the tests into .venv"
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    # Most of their modules are never imported, and Python compiles the others when they are.
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
        -r tests/requirements.txt
    cp tests/requirements.txt "$stamp"
}

case "$*" in
"") ;;
--tests) packages+=("${test_packages[@]}") ;;
*)
    echo "usage: $0 [--tests]" >&2
    exit 2
    ;;
esac

# A cluster's own MPI is better than a second one beside it.
if ! has mpicc || ! has mpirun; then
    packages+=(libopenmpi-dev openmpi-bin)
fi
if has dpkg-query && has apt-get; then
    install_missing "${packages[@]}"
    if (($#)); then
        install_slurm
    fi
else
    say "this is not Debian or Ubuntu; make sure that you have the equivalents of ${packages[*]}"
fi
advise_on_cuda
if (($#)); then
    install_python_packages
fi
