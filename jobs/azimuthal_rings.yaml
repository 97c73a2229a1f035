# Azimuthal integration from a ring map: for each frame and ring, the sum of the counts over the
# sum of the normalisation. Negative and saturated pixels leave both sums; an empty ring is NaN.
# The geometry file holds two images: /ring, each pixel's ring from 0 (-1 masks it), and /norm,
# its solid angle times any polarisation and flat-field factors.
#
#   mpirun -n 4 h5mill run jobs/azimuthal_rings.yaml --set scan=scan.h5 --set rings=1000
params:
  scan: scan.h5
  frames_at: /entry/data/data
  geometry: geometry.h5
  rings: 1000
  saturation: 65535  # the first count that is not trusted
inputs:
  frames: ${scan}:${frames_at}
  ring: ${geometry}:/ring
  norm: ${geometry}:/norm
let:
  valid: (frames >= 0) & (frames < saturation)
  signal: label_sum(where(valid, frames, 0), ring, rings)
  weight: label_sum(where(valid, float64(norm), 0), ring, rings)
output: ${scan.stem}_integrated.h5
datasets:
  /intensity: signal / weight
  /mean_intensity: sum(signal, axis=0) / sum(weight, axis=0)
