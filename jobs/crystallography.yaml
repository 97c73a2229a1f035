# Serial crystallography: finds the hits in an Eiger run, and keeps only those frames.
# Also writes each frame's count of strong pixels, the sum and maximum images, and frames summed
# in groups. Masked and saturated pixels count as zero; the hit frames keep their raw values.
#
#   mpirun -n 4 h5mill run jobs/crystallography.yaml --set master=lyso_master.h5
params:
  master: master.h5
  frames_at: /entry/data/data_*
  mask_at: /entry/instrument/detector/detectorSpecific/pixel_mask   # 0 is a good pixel
  saturation: 65535  # the first count that is not trusted
  strong: 10         # the first count that makes a pixel strong
  hit: 20            # the strong pixels that make a frame a hit
  every: 100         # frames in a group; an incomplete last group is left out
inputs:
  frames: ${master}:${frames_at}
  mask: ${master}:${mask_at}
let:
  good: where((mask == 0) & (frames < saturation), frames, 0)
  strong_pixels: count_nonzero(good >= strong, axis=(1, 2))
  is_hit: strong_pixels >= hit
  groups: len(frames) // every
  grouped: good[:groups * every].reshape(groups, every, good.shape[1], good.shape[2])
output: ${master.stem}_hits.h5
datasets:
  /strong_pixels: strong_pixels
  /hits/index: flatnonzero(is_hit)
  /hits/data:
    expr: frames[is_hit]
    compression: bitshuffle-lz4
  /sum: sum(good, axis=0)
  /max: max(good, axis=0)
  /summed:
    expr: sum(grouped, axis=1)
    compression: bitshuffle-lz4
