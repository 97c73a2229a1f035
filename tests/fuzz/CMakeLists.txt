# libFuzzer targets for the decoders and parsers.
#   CC=clang CXX=clang++ cmake -S . -B build-fuzz -DH5MILL_FUZZ=ON -DH5MILL_SANITIZE=address,undefined
option(H5MILL_FUZZ "Build the libFuzzer targets; needs clang" OFF)
if(NOT H5MILL_FUZZ)
  return()
endif()
enable_language(CXX)
if(NOT CMAKE_C_COMPILER_ID MATCHES Clang OR NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "H5MILL_FUZZ needs clang: configure a new folder with CC=clang CXX=clang++")
endif()

# Coverage counters for the code that the targets reach, and for no other.
foreach(target h5mill_expr h5mill_job h5mill_kernels_codecs h5mill_io_posix h5mill_io_codec
        h5mill_io_hdf5 h5mill_io_conventions h5mill_io_journal h5mill_io_zarr)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

# The targets need only these folders, and the others would take as long again to build.
get_property(folders GLOBAL PROPERTY H5MILL_FOLDERS)
list(FILTER folders INCLUDE REGEX "^h5mill_(base|expr|job|kernels_ir|kernels_codecs|io_.*)$")
add_library(fuzzed STATIC)
set_target_properties(fuzzed PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(fuzzed PUBLIC ${folders} PkgConfig::KERNEL_LIBRARIES)

add_custom_target(fuzzers)
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzzed)
  target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
  set(amount -runs=20000)
  if(name STREQUAL fuzz_gpu_lz77)
    set(amount -runs=2000 -max_len=10 -len_control=0)
  endif()
  add_test(NAME ${name} COMMAND ${name} -seed=1 ${amount})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 LABELS fuzz)
endforeach()

# The GPU's LZ4 decoder is C++, and needs nothing else of the project.
add_executable(fuzz_gpu_lz4 fuzz_gpu_lz4.cpp)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
# Tracing every comparison of 32 lanes would take most of the time.
target_compile_options(fuzz_gpu_lz4 PRIVATE -std=c++17 -O1 -g1 ${sanitizers} -fno-sanitize-coverage=trace-cmp)
target_link_options(fuzz_gpu_lz4 PRIVATE ${sanitizers})
target_include_directories(fuzz_gpu_lz4 PRIVATE ${PROJECT_SOURCE_DIR} ${H5MILL_lz4_INCLUDE_DIR})
target_link_libraries(fuzz_gpu_lz4 PRIVATE ${H5MILL_lz4_LIBRARY})
add_dependencies(fuzzers fuzz_gpu_lz4)
add_test(NAME fuzz_gpu_lz4 COMMAND fuzz_gpu_lz4 -seed=1 -runs=10000 -max_len=24 -len_control=0)
set_tests_properties(fuzz_gpu_lz4 PROPERTIES TIMEOUT 300 LABELS fuzz)

# Few threads make short chunks cross the edges of windows and tiles.
find_package(ZLIB REQUIRED)
target_sources(fuzz_gpu_lz77 PRIVATE ../decoders/samples.c ../decoders/emulated.cpp)
set_source_files_properties(../decoders/emulated.cpp PROPERTIES COMPILE_OPTIONS
    "-std=c++17;-O1;-g1;-fno-strict-aliasing;-Wno-pass-failed;-DLZ77_THREADS=64;${sanitizers};-fno-sanitize-coverage=trace-cmp")
target_link_libraries(fuzz_gpu_lz77 PRIVATE ZLIB::ZLIB)
