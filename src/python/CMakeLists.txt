# The package as a wheel has it, made of links, so that PYTHONPATH=build/python tries this build.
set(package ${PROJECT_BINARY_DIR}/python/h5mill)
file(GLOB files CONFIGURE_DEPENDS h5mill/*.py h5mill/py.typed ../api/h5mill.h)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
foreach(file ${files} ${PROJECT_BINARY_DIR}/libh5mill.so)
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
