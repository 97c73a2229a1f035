# Reduces the frames of generate.yaml in one read: the sum and the maximum of each pixel, and the
# number of strong pixels in each frame, all without the gap between modules.
params:
  frames: frames.h5
  threshold: 50
inputs:
  raw: ${frames}:/entry/data/data
let:
  counts: where(raw == 65535, 0, raw)
output: result.h5
datasets:
  /sum: sum(counts, axis=0)
  /max: max(counts, axis=0)
  /strong_pixels: count_nonzero(counts > threshold, axis=(1, 2))
