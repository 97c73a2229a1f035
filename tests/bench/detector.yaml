# The benchmark's detector job: a masked sum image, a maximum image and a count for each frame.
params:
  file: input.h5
inputs:
  frames: ${file}:/data
  mask: ${file}:/mask
let:
  good: frames * (mask == 0)
datasets:
  /sum: sum(good, axis=0)
  /max: max(good, axis=0)
  /count: count_nonzero(good > 50, axis=(1, 2))
