# Makes frames like a diffraction detector's, from nothing but arithmetic: a few photons from powder
# rings in every frame, a crystal's spots in every fourth, the shadow of a beam stop, and gaps
# between the modules that read 65535.
params:
  count: 256
  side: 512
let:
  frame: arange(count)[:, None, None]
  row: arange(side)[:, None]
  column: arange(side)
  # A hash of each pixel's position stands in for random numbers from 0 to 1.
  position: uint32((frame * side + row) * side + column)
  mixed: (position ^ (position >> 16)) * 0x7feb352d
  remixed: (mixed ^ (mixed >> 15)) * 0x846ca68b
  random: (remixed >> 8) / 2 ** 24
  # From the beam, in widths of the detector.
  x: column / side - 0.5
  y: row / side - 0.5
  r2: x * x + y * y
  # The rings of a face-centred cubic powder.
  radii: 0.105 * sqrt([3, 4, 8, 11, 12, 16, 19, 20, 24, 27, 32, 35])
  off_ring: (sqrt(r2)[..., None] - radii) / 0.003
  rings: sum([10, 5, 4, 5, 2, 1, 2, 2, 2, 2, 1, 2] / (1 + off_ring ** 2), axis=2)
  powder: 0.1 * rings + 0.001 / (r2 + 0.001) + 0.01 / (r2 + 0.2)
  # A hexagonal lattice, slightly turned.
  h: 9.4 * x + 8.5 * y
  k: -2.64 * x + 12.4 * y
  dh: h - rint(h)
  dk: k - rint(k)
  off_spot: (dh * dh + dk * dk - dh * dk) / 0.003
  crystal: 2 / (r2 + 0.02) / (1 + off_spot) ** 3
  in_shadow: (r2 < 0.001) | ((x > 0) & (abs(y + 0.2 * x) < 0.007))
  rate: where(in_shadow, 0, powder + where(frame % 4 == 0, crystal, 0))
  in_gap: (abs(abs(y) - 0.17) < 0.006) | (abs(x + 0.12) < 0.003)
output: frames.h5
datasets:
  /entry/data/data:
    expr: where(in_gap, 65535, uint16(rate + random))
    compression: bitshuffle-lz4
    chunks: [1, "${side}", "${side}"]
    attrs: {units: photons}
