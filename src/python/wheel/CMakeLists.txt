# What a wheel holds besides the files of src/python/h5mill, which pyproject.toml names.

# The command calls the shared library, so that the wheel holds the engine once. Only src/cli and
# src/base are left to come from the archive.
add_executable(h5mill_wheel ${PROJECT_SOURCE_DIR}/src/cli/main.c)
target_link_libraries(h5mill_wheel PRIVATE libh5mill h5mill_internal)
# RPATH instead of RUNPATH, so that LD_LIBRARY_PATH cannot give it another libh5mill.so.
target_link_options(h5mill_wheel PRIVATE
                    LINKER:--as-needed,--allow-shlib-undefined,--disable-new-dtags)

get_target_property(rpath libh5mill INSTALL_RPATH)
if(H5MILL_FETCHED)
  target_sources(libh5mill PRIVATE claim_hdf5.c)
  list(REMOVE_ITEM rpath ${H5MILL_FETCHED}/lib)
  set_target_properties(libh5mill PROPERTIES INSTALL_RPATH "$ORIGIN/.libs;${rpath}")
endif()
set_target_properties(h5mill_wheel PROPERTIES OUTPUT_NAME h5mill INSTALL_RPATH "$ORIGIN/..;${rpath}"
                      BUILD_WITH_INSTALL_RPATH ON)
# A wheel cannot hold symbolic links.
set_property(TARGET libh5mill PROPERTY VERSION)
set_property(TARGET libh5mill PROPERTY SOVERSION)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME wheel)
install(TARGETS libh5mill LIBRARY DESTINATION h5mill PUBLIC_HEADER DESTINATION h5mill)
install(TARGETS h5mill_wheel DESTINATION h5mill/bin)
install(FILES _h5mill_command.py DESTINATION .)
# droplets.yaml names its kernel by a path, which a wheel cannot know.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/jobs DESTINATION ${SKBUILD_DATA_DIR}/share/h5mill
        FILES_MATCHING REGEX "\\.(yaml|py|schema\\.json)$" REGEX "droplets|/kernels$" EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/src/package/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
if(H5MILL_FETCHED)
  # An argument in brackets cannot be split or expanded again.
  install(CODE "
    execute_process(COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/carry.py]]
                    [[${H5MILL_FETCHED}]] \"\${CMAKE_INSTALL_PREFIX}/h5mill/libh5mill.so\"
                    [[${SKBUILD_METADATA_DIR}/licenses/carried]] [[${CMAKE_C_COMPILER}]]
                    RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR \"cannot copy the libraries into the wheel\")
    endif()")
endif()
