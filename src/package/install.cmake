# What `cmake --install` copies. The prefix may be given only then, so nothing here depends on it.

# The folders of libraries that the loader would not find. CMake's own list of them leaves out
# those in LIBRARY_PATH, which is where a cluster's modules put theirs.
set(system_folders /lib /lib64 /usr/lib /usr/lib64 /lib/${CMAKE_LIBRARY_ARCHITECTURE}
    /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})
get_property(libraries GLOBAL PROPERTY H5MILL_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^/.*\\.so[.0-9]*$")
set(rpath ${CMAKE_INSTALL_RPATH})
foreach(library IN LISTS libraries)
  get_filename_component(real_file ${library} REALPATH)
  get_filename_component(real_folder ${real_file} DIRECTORY)
  if(NOT real_folder IN_LIST system_folders)
    get_filename_component(folder ${library} DIRECTORY)
    list(APPEND rpath ${folder})
  endif()
endforeach()
list(REMOVE_DUPLICATES rpath)
# In the build tree too, where CMake would otherwise pad the path with empty entries, which make
# the loader search the working directory.
set_target_properties(h5mill libh5mill h5mill_describe PROPERTIES INSTALL_RPATH "${rpath}"
                      BUILD_WITH_INSTALL_RPATH ON)

set(data ${CMAKE_INSTALL_DATADIR}/h5mill)
install(TARGETS h5mill)

# The library, and the files by which pkg-config and CMake find it wherever the prefix is moved.
install(TARGETS libh5mill EXPORT h5millConfig INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT h5millConfig NAMESPACE h5mill:: DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/h5mill)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(h5millConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/h5millConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/h5mill)
file(RELATIVE_PATH includedir_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(h5mill.pc.in h5mill.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/h5mill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        RENAME h5mill)
install(FILES ${PROJECT_SOURCE_DIR}/kernels/device/user_kernel.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/h5mill)
# By pattern, because a checkout that has been worked in holds outputs and logs too.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/jobs ${PROJECT_SOURCE_DIR}/slurm DESTINATION ${data}
        FILES_MATCHING REGEX "\\.(yaml|schema\\.json|c|cu|h|py|sbatch)$")
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC FILES_MATCHING REGEX "\\.(md|png|svg|ipynb)$")
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
# h5mill's licence and that of the embedded font, under the name that Debian requires.
file(READ ${PROJECT_SOURCE_DIR}/LICENSE licence)
configure_file(copyright.in copyright @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/copyright TYPE DOC)

# The manual's links lead to the folders beside it, as in the checkout.
function(h5mill_link_from_manual name folder)
  file(RELATIVE_PATH way ${CMAKE_INSTALL_FULL_DOCDIR} ${folder})
  file(CREATE_LINK ${way} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} TYPE DOC)
endfunction()
h5mill_link_from_manual(jobs ${CMAKE_INSTALL_FULL_DATADIR}/h5mill/jobs)
h5mill_link_from_manual(slurm ${CMAKE_INSTALL_FULL_DATADIR}/h5mill/slurm)

install(CODE "set(h5mill_bin [[${CMAKE_INSTALL_BINDIR}]])\nset(h5mill_data [[${data}]])")
install(SCRIPT relocate.cmake)
