# Finds hits while the detector is still writing: the lit pixels of each frame, which frames are
# hits, the hit rate, and the sum and maximum of the hits. Snapshots have all of them, for the
# frames so far. Pixels that are negative, or at least `saturation`, count as zero.
#
#   python jobs/demo/detector.py run.h5 --frames 1000 --rate 100 &
#   h5mill run jobs/live_hits.yaml --set count=1000 --follow 60 --snapshot live.h5
params:
  run: run.h5
  frames_at: /entry/data/data   # of an Eiger's master file: /entry/data/data_*
  count: 1000         # the frames that the run will have
  lit: 10             # the first count that makes a pixel lit
  hit: 20             # the lit pixels that make a frame a hit
  saturation: 65534   # the first count that is not trusted; detectors mark their gaps above it
inputs:
  frames: {file: "${run}", dataset: "${frames_at}", frames: "${count}"}
require:
  ${frames_at} is not a stack of frames: frames.ndim == 3
  lit must be positive, and below saturation: (lit > 0) & (lit < saturation)
let:
  good: where((frames >= 0) & (frames < saturation), frames, 0)
  lit_pixels: count_nonzero(good >= lit, axis=(1, 2))
  is_hit: lit_pixels >= hit
  # good[is_hit] would wait for the list of all hits, and then read those frames again.
  hits_only: where(lit_pixels[:, None, None] >= hit, good, 0)
output: ${run.stem}_live_hits.h5
datasets:
  /lit_pixels: lit_pixels
  /is_hit: is_hit
  /hit_rate: mean(is_hit)
  /hits/index: flatnonzero(is_hit)
  /hits/sum: sum(hits_only, axis=0)
  /hits/max: max(hits_only, axis=0)
