# Azimuthal integration with pixel splitting, from a CSR matrix such as pyFAI's: for each frame and
# bin, the weighted sum of the counts over that of the normalisation. Negative and saturated pixels
# leave both sums; an empty bin is NaN. The geometry file holds the matrix (a row for each bin, a
# column for each pixel) as /data, /indices and /indptr, and the image /norm: each pixel's solid
# angle times any polarisation and flat-field factors.
#
#   mpirun -n 4 h5mill run jobs/azimuthal_csr.yaml --set scan=scan.h5 --set geometry=geometry.h5
params:
  scan: scan.h5
  frames_at: /entry/data/data
  geometry: geometry.h5
  saturation: 65535  # the first count that is not trusted
inputs:
  frames: ${scan}:${frames_at}
  data: ${geometry}:/data
  indices: ${geometry}:/indices
  indptr: ${geometry}:/indptr
  norm: ${geometry}:/norm
let:
  valid: (frames >= 0) & (frames < saturation)
  signal: sparse_dot(where(valid, frames, 0), data, indices, indptr)
  weight: sparse_dot(where(valid, norm, 0), data, indices, indptr)
output: ${scan.stem}_integrated.h5
datasets:
  /intensity: signal / weight
  /mean_intensity: sum(signal, axis=0) / sum(weight, axis=0)
