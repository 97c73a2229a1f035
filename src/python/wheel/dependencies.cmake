# Before a wheel's build looks for its libraries: fetches them, and puts them first in every search.
option(H5MILL_SYSTEM_LIBRARIES "Link the wheel to the system's libraries, and download nothing" OFF)
set(H5MILL_FETCH_CUDA auto CACHE STRING
    "The CUDA version to fetch; auto takes one for the driver if there is no nvcc")
set(H5MILL_CHANNEL conda-forge CACHE STRING "conda-forge, or the URL of a mirror of it")
if(H5MILL_SYSTEM_LIBRARIES)
  return()
endif()

# h5mill_fetch(libraries|cuda PREFIX [CUDA_VERSION])
function(h5mill_fetch)
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fetch.py
                          ${H5MILL_CHANNEL} ${ARGN} RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "cannot fetch the ${ARGV0} packages from ${H5MILL_CHANNEL}. To build with what "
            "is installed instead, give pip -C cmake.define.H5MILL_SYSTEM_LIBRARIES=ON")
  endif()
endfunction()

set(H5MILL_FETCHED ${PROJECT_BINARY_DIR}/libraries)
h5mill_fetch(libraries ${H5MILL_FETCHED})
list(PREPEND CMAKE_PREFIX_PATH ${H5MILL_FETCHED})
set(PKG_CONFIG_EXECUTABLE ${H5MILL_FETCHED}/bin/pkg-config CACHE FILEPATH "")
set(ENV{PKG_CONFIG_PATH} "")
set(HDF5_ROOT ${H5MILL_FETCHED})
set(H5MILL_FONT ${H5MILL_FETCHED}/fonts/DejaVuSansMono.ttf CACHE FILEPATH "")

find_program(H5MILL_NVCC nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin
             NO_CMAKE_SYSTEM_PATH)
if(H5MILL_NVCC OR CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
  set(has_nvcc TRUE)
endif()
if(H5MILL_CUDA AND H5MILL_FETCH_CUDA AND NOT (H5MILL_FETCH_CUDA STREQUAL auto AND has_nvcc))
  h5mill_fetch(cuda ${PROJECT_BINARY_DIR}/cuda ${H5MILL_FETCH_CUDA})
  if(EXISTS ${PROJECT_BINARY_DIR}/cuda/bin/nvcc)
    set(H5MILL_FETCHED_CUDA TRUE)
    set(ENV{CUDACXX} ${PROJECT_BINARY_DIR}/cuda/bin/nvcc)
    # Without a working C++ compiler, auto goes on without CUDA, and a version that was asked for fails.
    if(NOT H5MILL_FETCH_CUDA STREQUAL auto)
      set(CMAKE_CUDA_COMPILER $ENV{CUDACXX} CACHE FILEPATH "" FORCE)
    endif()
  endif()
endif()
