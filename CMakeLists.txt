cmake_minimum_required(VERSION 3.18)
project(h5mill VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(H5MILL_WERROR "Treat compiler warnings as errors" OFF)
option(H5MILL_CUDA "Build the CUDA back end if nvcc is found" ON)
option(H5MILL_MPI "Build with MPI; without it a run has one rank" ON)
set(H5MILL_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The same objects make up the program and the shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)

if(SKBUILD) # pip is building a wheel
  include(src/python/wheel/dependencies.cmake)
endif()
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JSON REQUIRED IMPORTED_TARGET json-c>=0.14)

# Contraction stays off so that + - * / give the same bits on every back end.
add_library(h5mill_options INTERFACE)
target_compile_definitions(h5mill_options INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64
                           H5MILL_VERSION="${PROJECT_VERSION}")
target_include_directories(h5mill_options INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
set(c_options -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes
    -Wformat=2 -Wundef -Wvla -ffp-contract=off $<$<BOOL:${H5MILL_WERROR}>:-Werror>)
if(H5MILL_SANITIZE)
  # A finding needs only functions and lines, and -g1 compiles a quarter faster than -g.
  list(APPEND c_options -fsanitize=${H5MILL_SANITIZE} -fno-sanitize-recover=all -g1
       -fno-omit-frame-pointer)
  target_link_options(h5mill_options INTERFACE -fsanitize=${H5MILL_SANITIZE})
endif()
target_compile_options(h5mill_options INTERFACE "$<$<COMPILE_LANGUAGE:C>:${c_options}>")
target_link_libraries(h5mill_options INTERFACE Threads::Threads m)

# One target for each folder: src/plan is h5mill_plan, and io/posix is h5mill_io_posix. USES names
# the folders that it may include, besides those that they may. They have to be defined already, so
# there is no cycle, and tests/lint_includes.py holds the sources to the list written here.
set(H5MILL_FOLDER_LIST ${PROJECT_BINARY_DIR}/folders.txt)
file(WRITE ${H5MILL_FOLDER_LIST} "")

function(h5mill_target_of folder variable)
  string(REGEX REPLACE "^src/" "" name ${folder})
  string(REPLACE "/" "_" name ${name})
  set(${variable} h5mill_${name} PARENT_SCOPE)
endfunction()

function(h5mill_folder folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PROGRAM_ONLY" "" "USES;PUBLIC;PRIVATE;EXCEPT")
  h5mill_target_of(${folder} target)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
  foreach(name IN LISTS arg_EXCEPT)
    list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/${folder}/${name})
  endforeach()
  add_library(${target} OBJECT ${sources})
  target_link_libraries(${target} PUBLIC h5mill_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  foreach(used IN LISTS arg_USES)
    h5mill_target_of(${used} used_target)
    if(NOT TARGET ${used_target})
      message(FATAL_ERROR "${folder} cannot use ${used}, which is not defined below it")
    endif()
    target_link_libraries(${target} PUBLIC ${used_target})
  endforeach()
  if(NOT arg_PROGRAM_ONLY)
    set_property(GLOBAL APPEND PROPERTY H5MILL_FOLDERS ${target})
  endif()
  list(JOIN arg_USES " " uses)
  file(APPEND ${H5MILL_FOLDER_LIST} "${folder} ${uses}\n")
endfunction()

# Notes the files of libraries, which the installed program has to find again.
function(h5mill_needs)
  set_property(GLOBAL APPEND PROPERTY H5MILL_LIBRARIES ${ARGN})
endfunction()

h5mill_folder(src/base PUBLIC PkgConfig::JSON)
add_subdirectory(kernels)
add_subdirectory(io)
add_subdirectory(src)
if(SKBUILD)
  add_subdirectory(src/python/wheel)
endif()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
