# Runs at the end of an installation. Where a job or a batch script names a file of the checkout,
# its installed copy gets the full path of the installed file, and so works from any folder.
get_filename_component(h5mill_prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
get_filename_component(h5mill_bin "${h5mill_bin}" ABSOLUTE BASE_DIR "${h5mill_prefix}")
get_filename_component(h5mill_data "${h5mill_data}" ABSOLUTE BASE_DIR "${h5mill_prefix}")

# Replaces the rest of the line that begins with `start` by `path` in single quotes, inside which
# the file's language writes a quote as `quote`.
function(h5mill_relocate file start path quote)
  set(file "$ENV{DESTDIR}${h5mill_data}/${file}")
  file(READ "${file}" text)
  if(NOT text MATCHES "\n${start}[^\n]*")
    message(FATAL_ERROR "${file} has no line that begins with '${start}'")
  endif()
  string(REPLACE "'" "${quote}" path "${path}")
  string(REPLACE "${CMAKE_MATCH_0}" "\n${start}'${path}'" text "${text}")
  file(WRITE "${file}" "${text}")
endfunction()

h5mill_relocate(jobs/droplets.yaml "  source: " "${h5mill_data}/jobs/kernels/droplets.c" "''")
foreach(script one-node multi-node array)
  h5mill_relocate(slurm/${script}.sbatch "fallback=" "${h5mill_bin}/h5mill" "'\\''")
endforeach()
