# The package as a wheel has it, made of links, so that PYTHONPATH=build/python tries this build.
set(package ${PROJECT_BINARY_DIR}/python/h5mill)
file(GLOB files CONFIGURE_DEPENDS h5mill/*.py h5mill/py.typed ../api/h5mill.h)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
foreach(file ${files} ${PROJECT_BINARY_DIR}/libh5mill.so)
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# xarray finds its engines by the entry points of installed packages, as in pyproject.toml.
file(WRITE ${package}.dist-info/METADATA "Name: h5mill\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}.dist-info/entry_points.txt
     "[xarray.backends]\nh5mill = h5mill.xarray_backend:Backend\n")
