# Makes frames like a diffraction detector's, from nothing but arithmetic: sparse noise, rings of
# bright spots in every fourth frame, and a gap between modules that reads 65535.
params:
  count: 256
  side: 512
let:
  frame: arange(count)[:, None, None]
  row: arange(side)[:, None]
  column: arange(side)
  # A hash of each pixel's position stands in for random numbers.
  position: uint32((frame * side + row) * side + column)
  mixed: (position ^ (position >> 16)) * 0x7feb352d
  remixed: (mixed ^ (mixed >> 15)) * 0x846ca68b
  random: remixed ^ (remixed >> 16)
  noise: uint16((random & 15) == 0)
  on_ring: ((row - side // 2) ** 2 + (column - side // 2) ** 2) % 12000 < 500
  is_spot: on_ring & (frame % 4 == 0) & (random >> 26 == 0)
  signal: where(is_spot, uint16(100 + ((random >> 8) & 1023)), noise)
  in_gap: (row >= side // 3) & (row < side // 3 + 8)
output: frames.h5
datasets:
  /entry/data/data:
    expr: where(in_gap, 65535, signal)
    compression: bitshuffle-lz4
    chunks: [1, "${side}", "${side}"]
