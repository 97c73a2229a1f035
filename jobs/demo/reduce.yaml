# Reduces the frames of generate.yaml in one read: the sum and the maximum of each pixel, and the
# number of strong pixels in each frame. The gaps between modules stay marked in the images.
params:
  frames: frames.h5
  threshold: 10
inputs:
  raw: ${frames}:/entry/data/data
let:
  peak: max(raw, axis=0)
output: result.h5
datasets:
  /sum:
    expr: where(peak == 65535, nan, sum(raw, axis=0))
    like: raw
  /max:
    expr: peak
    like: raw
  /strong_pixels: count_nonzero((raw > threshold) & (raw != 65535), axis=(1, 2))
