#!/usr/bin/env bash
# Builds the wheel and tests it in a fresh virtual environment. Then builds it with MPI, and runs the
# tests of inputs and outputs with its command, and so with the current HDF5.
#
#   tests/wheel.sh BUILD_FOLDER
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

folder=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
pip=(.venv/bin/python -m pip --disable-pip-version-check)
pytest=(.venv/bin/python -m pytest -q -p no:cacheprovider --numprocesses "$(nproc)")

# install ON|OFF PIP_OPTION...
# Unoptimised and without CUDA, for speed. The first argument is for MPI.
install() {
    "${pip[@]}" wheel --quiet --no-deps --wheel-dir "$work/$1" -C build-dir="$folder" \
        -Ccmake.define.{H5MILL_MPI="$1",H5MILL_CUDA=OFF,H5MILL_WERROR=ON,CMAKE_C_FLAGS_RELEASE=-O0} .
    "${pip[@]}" --python "$work/venv/bin/python" install --quiet --no-compile "${@:2}" "$work/$1"/*.whl
}

.venv/bin/python -m venv --without-pip "$work/venv"
export H5MILL=$work/venv/bin/h5mill
install OFF
"${pytest[@]}" tests/wheel/checks.py

install ON --no-deps --force-reinstall
H5MILL=$(echo "$work"/venv/lib/python*/site-packages/h5mill/bin/h5mill) "${pytest[@]}" \
    tests/inputs/test_{new_formats,inputs}.py tests/outputs/test_{outputs,shards}.py
