# Each unit/test_*.c is one test, and so are a few of the */test_*.py. Exit status 77 means skipped.

# These start first, so that no core idles at the end.
set(long_tests test_kills test_resume test_workflows test_elementwise test_reductions test_random
    test_scaling test_faults test_manual test_memory test_netcdf_outputs test_same_bits
    test_reconstruct test_find_centre test_ring_pull test_ring_stress test_ring_upload test_comm)
# These mostly wait for time-outs or for Slurm. They take one of ctest's slots, and the others four.
set(waiting_tests test_slurm test_shared_files test_lock test_progress test_follow test_follow_kills
    test_follow_races test_frozen)
# What `run.sh quick` runs. Of a folder that has no test here it runs all.
set(quick_tests test_check test_commands test_preview test_report test_install
    test_whole_or_absent test_bad_inputs test_cf test_inputs test_joins test_as_typed test_demo
    test_jobs test_reductions test_refusals test_selection test_shapes test_windows test_metadata
    test_outputs test_protection test_ranks test_ring_stress)

function(h5mill_schedule test name is_quick)
  set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 4)
  if(name IN_LIST waiting_tests)
    set_tests_properties(${test} PROPERTIES PROCESSORS 1 COST 2000)
  elseif(name IN_LIST long_tests)
    set_tests_properties(${test} PROPERTIES COST 1000)
  endif()
  if(is_quick AND NOT name IN_LIST waiting_tests)
    set_property(TEST ${test} APPEND PROPERTY LABELS quick)
  endif()
endfunction()

if(H5MILL_SANITIZE MATCHES address AND H5MILL_MPI)
  add_library(mpi_leaks OBJECT support/mpi_leaks.c)
  target_link_libraries(mpi_leaks PRIVATE h5mill_options h5mill_mpi)
  target_sources(h5mill_internal INTERFACE $<TARGET_OBJECTS:mpi_leaks>)
endif()

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
  foreach(source ${units})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE h5mill_internal
                          PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS unit)
    h5mill_schedule(${name} ${name} TRUE)
  endforeach()
else()
  message(STATUS "cmocka not found: the unit tests are left out")
endif()

# The program with a back end that delays every stream operation and poisons freed slots.
add_executable(h5mill_stressed ../src/cli/main.c support/stressed_backend.c
               support/simulated_devices.c)
target_link_libraries(h5mill_stressed PRIVATE h5mill_internal)
target_link_options(h5mill_stressed PRIVATE LINKER:--wrap=backend_find LINKER:--wrap=cpu_backend)
set_target_properties(h5mill_stressed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A consumer of pulled batches, on the same back end.
add_executable(h5mill_pull ring/pull.c support/stressed_backend.c)
target_link_libraries(h5mill_pull PRIVATE h5mill_internal)
target_link_options(h5mill_pull PRIVATE LINKER:--wrap=backend_find)
set_target_properties(h5mill_pull PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The program with one call that goes wrong; support/faults.h says how to choose it.
add_executable(h5mill_faulty ../src/cli/main.c support/faults.c support/faulty_system.c
               support/faulty_backend.c support/pretended_system.c)
target_link_libraries(h5mill_faulty PRIVATE h5mill_internal)
foreach(name main index_write backend_find calloc reallocarray aligned_alloc strdup vasprintf
        __vasprintf_chk read pread64 write pwrite64 ftruncate64 open64 fsync rename
        renameat2 link stat64 lstat64 fstatfs64)
  target_link_options(h5mill_faulty PRIVATE LINKER:--wrap=${name})
endforeach()
set_target_properties(h5mill_faulty PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(H5MILL_CUDA AND CMAKE_CUDA_COMPILER)
  find_package(CUDAToolkit REQUIRED)
  add_executable(h5mill_ceilings bench/ceilings.c)
  target_link_libraries(h5mill_ceilings PRIVATE h5mill_internal CUDA::cudart_static h5mill_mpi)
  add_executable(h5mill_decoders bench/decoders.c)
  target_link_libraries(h5mill_decoders PRIVATE h5mill_internal)
  add_executable(h5mill_ablated ../src/cli/main.c bench/ablations.c)
  target_link_libraries(h5mill_ablated PRIVATE h5mill_internal)
  foreach(name backend_find reading_compressed_capacity tiling_pipeline_upload mapped_create)
    target_link_options(h5mill_ablated PRIVATE LINKER:--wrap=${name})
  endforeach()
  add_executable(h5mill_compile_once ../src/cli/main.c support/compile_once.c)
  target_link_libraries(h5mill_compile_once PRIVATE h5mill_internal)
  target_link_options(h5mill_compile_once PRIVATE LINKER:--wrap=fused_compile
                      LINKER:--wrap=compile_source)
  set_target_properties(h5mill_ceilings h5mill_decoders h5mill_ablated h5mill_compile_once PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()

if(EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
  set(python ${PROJECT_SOURCE_DIR}/.venv/bin/python)
else()
  find_program(H5MILL_PYTHON python3)
  set(python ${H5MILL_PYTHON})
endif()

# The test is named after its files.
function(h5mill_add_pytest folder is_quick)
  list(TRANSFORM ARGN APPEND .py OUTPUT_VARIABLE files)
  list(JOIN files + test)
  list(TRANSFORM files PREPEND ${folder}/)
  add_test(NAME ${test} COMMAND ${python} -m pytest -q -p no:cacheprovider ${files}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${test} PROPERTIES TIMEOUT 900 LABELS program COST 500 ENVIRONMENT
                       "H5MILL=${PROJECT_BINARY_DIR}/h5mill;PYTEST_DISABLE_PLUGIN_AUTOLOAD=1")
  h5mill_schedule(${test} ${ARGV2} ${is_quick})
endfunction()

# Starting Python takes longer than the tests of many a file, so up to five files share a process.
function(h5mill_add_pytests folder is_quick)
  set(shared "")
  foreach(name IN LISTS ARGN)
    if(name IN_LIST long_tests OR name IN_LIST waiting_tests)
      h5mill_add_pytest(${folder} ${is_quick} ${name})
      continue()
    endif()
    list(APPEND shared ${name})
    list(LENGTH shared count)
    if(count EQUAL 5)
      h5mill_add_pytest(${folder} ${is_quick} ${shared})
      set(shared "")
    endif()
  endforeach()
  if(shared)
    h5mill_add_pytest(${folder} ${is_quick} ${shared})
  endif()
endfunction()

if(python)
  file(GLOB folders CONFIGURE_DEPENDS */test_*.py)
  list(TRANSFORM folders REPLACE "/[^/]*$" "")
  list(REMOVE_DUPLICATES folders)
  list(JOIN quick_tests "|" quick_names)
  foreach(folder IN LISTS folders)
    file(GLOB quick RELATIVE ${folder} ${folder}/test_*.py)
    list(TRANSFORM quick REPLACE "\\.py$" "")
    set(others ${quick})
    list(FILTER quick INCLUDE REGEX "^(${quick_names})$")
    list(FILTER others EXCLUDE REGEX "^(${quick_names})$")
    if(quick)
      h5mill_add_pytests(${folder} TRUE ${quick})
      h5mill_add_pytests(${folder} FALSE ${others})
    else()
      h5mill_add_pytests(${folder} TRUE ${others})
    endif()
  endforeach()
else()
  message(STATUS "Python not found: the tests of the whole program are left out")
endif()

# The folders that build programs of their own.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
