find_package(ZLIB REQUIRED)
add_executable(test_decoders test_decoders.c samples.c)
target_link_libraries(test_decoders PRIVATE h5mill_internal ZLIB::ZLIB)
add_test(NAME test_decoders COMMAND test_decoders)
h5mill_schedule(test_decoders test_decoders TRUE)

# The sanitizers see the emulated kernels in tests/fuzz. Fewer threads make the emulator faster.
if(NOT H5MILL_SANITIZE)
  enable_language(CXX)
  add_executable(h5mill_emulated ${PROJECT_SOURCE_DIR}/src/cli/main.c emulated_backend.c emulated.cpp)
  set_source_files_properties(emulated.cpp PROPERTIES
      COMPILE_OPTIONS "-std=c++17;-O1;-fno-strict-aliasing;-DLZ77_THREADS=64")
  target_link_libraries(h5mill_emulated PRIVATE h5mill_internal)
  target_link_options(h5mill_emulated PRIVATE LINKER:--wrap=backend_find LINKER:--wrap=cpu_decode)
  set_target_properties(h5mill_emulated PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
