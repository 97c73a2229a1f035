# The benchmark's median job: each pixel's median over time, which needs all frames at once.
params:
  file: input.h5
inputs:
  frames: ${file}:/data
datasets:
  /median: median(frames, axis=0)
