pkg_check_modules(KERNEL_LIBRARIES REQUIRED IMPORTED_TARGET GLOBAL liblz4 libxxhash)
h5mill_needs(${KERNEL_LIBRARIES_LINK_LIBRARIES})

if(H5MILL_CUDA)
  include(CheckLanguage)
  if(NOT CMAKE_CUDA_COMPILER)
    # The PATH comes first, as for mpicc: a module that was just loaded outranks an old CUDA_HOME.
    find_program(H5MILL_NVCC nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin
                 NO_CMAKE_SYSTEM_PATH)
    if(H5MILL_NVCC AND NOT DEFINED ENV{CUDACXX})
      set(ENV{CUDACXX} ${H5MILL_NVCC})
    endif()
  endif()
  check_language(CUDA)
endif()

h5mill_folder(kernels/ir USES src/base)
h5mill_folder(kernels/codecs USES src/base)
h5mill_folder(kernels/device USES kernels/ir kernels/codecs
              PUBLIC PkgConfig::KERNEL_LIBRARIES ${CMAKE_DL_LIBS})
h5mill_folder(kernels/cpu USES kernels/device)
set(backends kernels/cpu)

# Run-time compilers get these headers as strings.
set(embedded "#include \"kernels/device/source_text.h\"\n")
foreach(header ir/scalar.h device/fused_kernel.h device/user_kernel.h)
  get_filename_component(name ${header} NAME_WE)
  file(READ ${header} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND embedded "const char ${name}_text[] = {${bytes}0};\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
endforeach()
file(CONFIGURE OUTPUT embedded_text.c CONTENT "${embedded}")
target_sources(h5mill_kernels_device PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_text.c)

# The loops are built twice, and cpu/loops.h picks a set at run time.
set(loop_options -fno-math-errno -fno-trapping-math -fopenmp-simd)
set_source_files_properties(cpu/loops_portable.c PROPERTIES COMPILE_OPTIONS "${loop_options}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND loop_options -mavx2 -mfma)
endif()
set_source_files_properties(cpu/loops_avx2.c PROPERTIES COMPILE_OPTIONS "${loop_options}")

# The static runtime starts without a driver, and NVRTC and cuFFT are loaded when they are needed.
function(h5mill_uses_cuda target)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}"
                        CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY None)
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${H5MILL_MORE_GPUS}>")
  target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--fmad=false;$<$<BOOL:${H5MILL_WERROR}>:-Werror=all-warnings>>")
  target_link_libraries(${target} PRIVATE CUDA::cudart_static stdc++)
endfunction()

if(H5MILL_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # Machine code serves the later GPUs of its major version too. The driver compiles the PTX of
    # 90 for any later GPU that has none.
    set(CMAKE_CUDA_ARCHITECTURES 75-real 90)
    set(volta 70-real)
    # These get machine code from the PTX of an earlier GPU, which halves the time of compiling.
    set(H5MILL_MORE_GPUS -gencode=arch=compute_75,code=sm_80)
    set(blackwell -gencode=arch=compute_90,code=sm_100 -gencode=arch=compute_90,code=sm_120)
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 11.8 REQUIRED)
  if(CUDAToolkit_VERSION VERSION_LESS 13)
    list(PREPEND CMAKE_CUDA_ARCHITECTURES ${volta})
  endif()
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND H5MILL_MORE_GPUS ${blackwell})
  endif()
  # The Makefile generator asks for them in every target that links CUDA objects.
  set(CMAKE_CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES} PARENT_SCOPE)
  message(STATUS "h5mill: building with ${CMAKE_CUDA_COMPILER} for ${CMAKE_CUDA_ARCHITECTURES} "
                 "${H5MILL_MORE_GPUS}")
  h5mill_folder(kernels/cuda USES kernels/device)
  list(APPEND backends kernels/cuda)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cu)
  target_sources(h5mill_kernels_cuda PRIVATE ${cuda_sources})
  h5mill_uses_cuda(h5mill_kernels_cuda)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libstdc++.so
                  OUTPUT_VARIABLE cxx_library OUTPUT_STRIP_TRAILING_WHITESPACE)
  h5mill_needs(${cxx_library})
  # A toolkit that was fetched for a wheel is gone after the build.
  target_compile_definitions(h5mill_kernels_cuda PUBLIC H5MILL_HAS_CUDA PRIVATE
      H5MILL_CUDA_LIBRARIES="$<$<NOT:$<BOOL:${H5MILL_FETCHED_CUDA}>>:${CUDAToolkit_LIBRARY_DIR}>")
else()
  message(STATUS "h5mill: building with the CPU back end alone")
endif()

if(TARGET h5mill_kernels_cuda)
  h5mill_folder(kernels/fft USES kernels/cuda)
  h5mill_uses_cuda(h5mill_kernels_fft)
else()
  h5mill_folder(kernels/fft USES kernels/device EXCEPT cuda.c)
endif()
set_source_files_properties(fft/host.c PROPERTIES COMPILE_OPTIONS -fopenmp-simd)

# Each folder of kernels/ops is one operator. Only a build with CUDA has its cuda*.c and *.cu.
h5mill_folder(kernels/ops USES ${backends} kernels/fft)
file(GLOB operator_sources CONFIGURE_DEPENDS ops/*/*.c ops/*/*.cu)
if(TARGET h5mill_kernels_cuda)
  h5mill_uses_cuda(h5mill_kernels_ops)
else()
  list(FILTER operator_sources EXCLUDE REGEX "(/cuda[^/]*\\.c|\\.cu)$")
endif()
target_sources(h5mill_kernels_ops PRIVATE ${operator_sources})
set_source_files_properties(ops/scan/cpu.c PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

h5mill_folder(kernels USES ${backends})
