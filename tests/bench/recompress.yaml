# The benchmark's recompress job: masked frames, written as bitshuffle-LZ4 again.
params:
  file: input.h5
inputs:
  frames: ${file}:/data
  mask: ${file}:/mask
datasets:
  /data:
    expr: frames * (mask == 0)
    compression: bitshuffle-lz4
