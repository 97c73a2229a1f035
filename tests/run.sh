#!/usr/bin/env bash
# Runs the tests: all stages but quick, or those named.
#   install   what is missing
#   lint      clang-format, clang-tidy, shellcheck, ruff, mypy and the scripts tests/lint_*.py
#   test      the suite, built with warnings as errors
#   package   installs a clone and makes its Debian package, then uses both without the build
#   hdf5      builds against the current HDF5, and tests reading with it; needs conda
#   wheel     builds the wheel, and tests it and its current HDF5; needs PyPI and conda-forge
#   sanitize  a thinner suite under AddressSanitizer and UBSan, built without CUDA
#   threads   the ring's tests under ThreadSanitizer
#   fuzz      a short seeded run of each libFuzzer target
#   quick     a sample from every folder of tests, in the build of the test stage
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

all_stages=(install lint test package hdf5 wheel sanitize threads fuzz)
# These often wait for a download or work on one core, so they run beside the others.
side_stages=(package hdf5 wheel threads fuzz)
builds=${H5MILL_BUILDS:-build}
cores=$(nproc)
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# Otherwise mpirun lingers for two seconds after every run that is meant to fail.
export OMPI_MCA_odls_base_sigkill_timeout=0
# Many container images set this, and each test would then compile its modules again.
unset PYTHONDONTWRITEBYTECODE

# Older sanitizers crash under the wider address randomisation of newer kernels.
fixed_addresses=(setarch "$(uname -m)" --addr-no-randomize)
"${fixed_addresses[@]}" true 2>/dev/null || fixed_addresses=()

# CMake reads these variables when it makes a new build folder. Paths relative to the checkout let
# ccache share objects between folders, and depend mode spares it the preprocessor on a miss.
use_faster_tools() {
    if command -v ninja >/dev/null; then
        export CMAKE_GENERATOR=Ninja
    fi
    if command -v ccache >/dev/null; then
        export CMAKE_C_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_DEPEND=1
    fi
}

# configure NAME CMAKE_OPTION...
configure() {
    cmake -S . -B "$builds/$1" --log-level=WARNING -DH5MILL_WERROR=ON "${@:2}"
}

build() {
    configure "$@"
    cmake --build "$builds/$1" --parallel "$cores"
}

# run_ctest NAME CTEST_OPTION...
# Eight slots a core: a test that mostly waits takes one, and any other four (CMakeLists.txt).
# The tests share a cache of compiled kernels, which starts empty. A subshell, for the trap.
run_ctest() (
    cache=$(mktemp -d)
    trap 'rm -rf "$cache"' EXIT
    cd "$builds/$1"
    H5MILL_TEST_CACHE=$cache "${fixed_addresses[@]}" ctest --output-on-failure --no-tests=error \
        --parallel $((cores * 8)) "${@:2}"
)

stage_install() {
    src/install-dependencies.sh --tests
}

# The C files of the project that this configuration compiles, each once and ending in a NUL.
compiled_files() {
    .venv/bin/python - "$builds/test" <<'PYTHON'
import json, pathlib, sys
build = pathlib.Path(sys.argv[1]).resolve()
entries = json.loads((build / "compile_commands.json").read_text())
for file in dict.fromkeys(entry["file"] for entry in entries):
    path = pathlib.Path(file).resolve()
    if path.suffix == ".c" and build not in path.parents:
        print(file, end="\0")
PYTHON
}

stage_lint() {
    find src io kernels jobs tests -type f -regex '.*\.\(c\|h\|cpp\|cu\|cuh\)' \
        -exec clang-format --dry-run --Werror {} +
    find .ci src jobs slurm tests -type f -regex '.*\(\.sh\|\.bash\|\.sbatch\|/run\)' \
        -exec shellcheck {} +
    .venv/bin/ruff check --quiet .
    .venv/bin/ruff format --quiet --diff .
    .venv/bin/mypy --strict --no-error-summary --cache-dir "$builds/mypy" src/python
    .venv/bin/python tests/lint_style.py
    configure test
    .venv/bin/python tests/lint_includes.py "$builds/test/folders.txt"
    compiled_files | xargs -0 -n 8 -P "$cores" clang-tidy --quiet -p "$builds/test" 2>&1 |
        sed '/ warnings\? generated\.$/d'
}

stage_test() {
    build test
    run_ctest test
}

stage_quick() {
    build test
    H5MILL_QUICK=1 H5MILL_TEST_NVRTC=0 run_ctest test --label-regex quick
}

stage_package() {
    # The demo and the manual use CMake's default generator, and all other stages Ninja.
    configure make -G "Unix Makefiles"
    tests/package.sh
}

# With the options of the package stage, so that only what includes HDF5 is compiled again. The
# wheel stage tests more inputs, and the outputs, with such an HDF5.
stage_hdf5() {
    if [[ -z $(type -P micromamba mamba conda) ]]; then
        outcome="skipped (no conda, mamba or micromamba)"
        return
    fi
    src/build-with-current-hdf5.sh "$builds/hdf5" -DH5MILL_WERROR=ON -DH5MILL_CUDA=OFF \
        -DCMAKE_C_FLAGS_RELEASE=-O0
    H5MILL=$builds/hdf5/h5mill .venv/bin/python -m pytest -q -p no:cacheprovider \
        tests/inputs/test_new_formats.py
}

stage_wheel() {
    tests/wheel.sh "$builds/wheel"
}

stage_sanitize() {
    build sanitize -DH5MILL_SANITIZE=address,undefined -DH5MILL_CUDA=OFF \
        -DCMAKE_C_FLAGS_RELEASE=-O1
    # A finding must not look like the exit status 1 that some tests expect.
    # Older runtimes guess the bounds of a plug-in's thread-local block from its address, and the
    # leak check crashes where they guess wrong: hence intercept_tls_get_addr=0.
    # Every rank would read all debugging symbols at its exit, only to suppress Open MPI's leaks.
    local options=exitcode=99:allocator_may_return_null=1:intercept_tls_get_addr=0
    H5MILL_QUICK=1 ASAN_OPTIONS=$options:symbolize=${H5MILL_TEST_SYMBOLS:-0} \
        UBSAN_OPTIONS=exitcode=99:print_stacktrace=1 \
        LSAN_OPTIONS="suppressions='$PWD/tests/support/leak.supp':print_suppressions=0" run_ctest sanitize
}

stage_threads() {
    configure threads -DH5MILL_SANITIZE=thread -DH5MILL_CUDA=OFF -DCMAKE_C_FLAGS_RELEASE=-O1
    cmake --build "$builds/threads" --parallel "$cores" --target h5mill h5mill_{stressed,faulty,pull}
    H5MILL_QUICK=1 TSAN_OPTIONS="suppressions='$PWD/tests/support/thread.supp':halt_on_error=1" \
        run_ctest threads --tests-regex ring
}

stage_fuzz() {
    CC=clang CXX=clang++ configure fuzz -DH5MILL_FUZZ=ON -DH5MILL_SANITIZE=address,undefined \
        -DH5MILL_CUDA=OFF -DCMAKE_C_FLAGS_RELEASE=-O1 -DH5MILL_WERROR=OFF
    cmake --build "$builds/fuzz" --parallel "$cores" --target fuzzers
    run_ctest fuzz --label-regex fuzz --parallel "$cores"
}

run_stages() {
    for stage; do
        echo "== $stage"
        started=$SECONDS outcome=passed
        use_faster_tools
        "stage_$stage"
        echo "== $stage $outcome in $((SECONDS - started)) s"
    done
}

(($#)) || set -- "${all_stages[@]}"
first=() main=() side=()
for stage; do
    if [[ " ${all_stages[*]} quick " != *" $stage "* ]]; then
        echo "usage: $0 [STAGE]...; the stages are ${all_stages[*]} quick" >&2
        exit 2
    elif [[ $stage == install ]]; then
        first+=("$stage")
    elif [[ " ${side_stages[*]} " == *" $stage "* ]]; then
        side+=("$stage")
    else
        main+=("$stage")
    fi
done
run_stages "${first[@]}"
if ((${#main[@]} && ${#side[@]})); then
    # The two tac hold back the output of the side stages, which cat prints once the others have
    # passed. Unlike a background job, a pipeline ends as a whole on Ctrl-C.
    run_stages "${side[@]}" 2>&1 | tac | tac | {
        run_stages "${main[@]}" </dev/null
        cat
    }
else
    run_stages "${main[@]}" "${side[@]}"
fi
