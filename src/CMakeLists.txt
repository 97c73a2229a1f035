h5mill_library(h5mill_base FOLDERS base)
