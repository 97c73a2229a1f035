pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(PNG REQUIRED IMPORTED_TARGET libpng)
add_library(h5mill_mpi INTERFACE)
target_compile_definitions(h5mill_mpi INTERFACE H5MILL_HAS_MPI=$<BOOL:${H5MILL_MPI}>)
if(H5MILL_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI REQUIRED COMPONENTS C)
  target_link_libraries(h5mill_mpi INTERFACE MPI::MPI_C)
else()
  target_include_directories(h5mill_mpi INTERFACE comm/serial)
endif()
h5mill_needs(${MPI_C_LIBRARIES} ${YAML_LINK_LIBRARIES} ${PNG_LINK_LIBRARIES} ${JSON_LINK_LIBRARIES})

h5mill_folder(src/expr USES src/base)
h5mill_folder(src/job USES src/expr io/output PRIVATE PkgConfig::YAML)
h5mill_folder(src/graph USES src/expr io/input kernels/device)
h5mill_folder(src/lang USES src/graph src/job io/conventions kernels/ops)
h5mill_folder(src/plan USES src/graph)
h5mill_folder(src/program USES src/lang src/plan io/output/formats)
h5mill_folder(src/comm USES src/base PRIVATE h5mill_mpi)
h5mill_folder(src/ring USES src/plan src/comm io/output)
h5mill_folder(src/checkpoint USES src/program src/ring)
h5mill_folder(src/engine USES src/checkpoint kernels)
h5mill_folder(src/preview USES src/job io/conventions PRIVATE PkgConfig::PNG)
find_path(H5MILL_STB stb_truetype.h PATH_SUFFIXES stb REQUIRED)
find_file(H5MILL_FONT DejaVuSansMono.ttf PATHS /usr/share ${CMAKE_PREFIX_PATH} ENV CONDA_PREFIX REQUIRED
          PATH_SUFFIXES fonts fonts/truetype/dejavu fonts/dejavu fonts/dejavu-sans-mono-fonts fonts/TTF)
target_include_directories(h5mill_preview SYSTEM PRIVATE ${H5MILL_STB})
target_compile_definitions(h5mill_preview PRIVATE H5MILL_FONT="${H5MILL_FONT}")
h5mill_folder(src/commands USES src/engine PRIVATE PkgConfig::PNG PkgConfig::YAML)
h5mill_folder(src/api USES src/commands src/preview)

# It may include api/h5mill.h too. The target is all but main, so that the tests can link it.
h5mill_folder(src/cli USES src/base EXCEPT main.c PROGRAM_ONLY PRIVATE h5mill_mpi)

# Only Open MPI's installation knows where a site's settings are, and whether it speaks Slurm's PMI.
get_filename_component(mpi_programs "${MPI_C_COMPILER}" DIRECTORY)
find_program(H5MILL_OMPI_INFO ompi_info HINTS ${mpi_programs})
set(ompi_settings /etc/openmpi)
set(ompi_needs_pmix 0)
if(H5MILL_OMPI_INFO)
  execute_process(COMMAND ${H5MILL_OMPI_INFO} --path sysconfdir --parsable
                  OUTPUT_VARIABLE answer ERROR_QUIET)
  if(answer MATCHES "path:sysconfdir:([^\n]+)")
    set(ompi_settings ${CMAKE_MATCH_1})
  endif()
  execute_process(COMMAND ${H5MILL_OMPI_INFO} --parsable OUTPUT_VARIABLE answer ERROR_QUIET)
  if(MPI_C_LIB_NAMES MATCHES "(^|;)mpi(;|$)" AND answer MATCHES "ompi:version"
     AND NOT answer MATCHES "mca:pmix:(s1|s2|cray)")
    set(ompi_needs_pmix 1)
  endif()
endif()
target_compile_definitions(h5mill_cli PRIVATE H5MILL_OMPI_SYSCONFDIR="${ompi_settings}"
                           H5MILL_OMPI_NEEDS_PMIX=${ompi_needs_pmix})

# Every folder in one archive, for the program and for tests of internal functions.
get_property(folders GLOBAL PROPERTY H5MILL_FOLDERS)
add_library(h5mill_internal STATIC)
set_target_properties(h5mill_internal PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(h5mill_internal PUBLIC ${folders} h5mill_cli)

# It is never unloaded, because HDF5 keeps a pointer into its file driver.
add_library(libh5mill SHARED)
target_link_libraries(libh5mill PRIVATE ${folders})
target_link_options(libh5mill PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
target_include_directories(libh5mill INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api>)
set_target_properties(libh5mill PROPERTIES OUTPUT_NAME h5mill EXPORT_NAME h5mill LINKER_LANGUAGE C
                      VERSION ${PROJECT_VERSION} SOVERSION 0
                      PUBLIC_HEADER ${CMAKE_CURRENT_SOURCE_DIR}/api/h5mill.h
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(h5mill cli/main.c)
target_link_libraries(h5mill PRIVATE h5mill_internal)
set_target_properties(h5mill PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# A sanitized build is for the tests alone, and its programs start only as tests/run.sh starts them.
if(NOT H5MILL_SANITIZE)
  add_subdirectory(package)
  add_subdirectory(python)
endif()
