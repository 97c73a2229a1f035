# The benchmark's tomography job: outliers replaced by the 3x3 median, flat field, and -log.
params:
  file: input.h5
inputs:
  raw: ${file}:/data
  darks: ${file}:/dark
  flats: ${file}:/flat
let:
  dark: mean(darks, axis=0, dtype=float32)
  span: mean(flats, axis=0, dtype=float32) - dark
  middle: float32(median_filter(raw, (1, 3, 3)))
  clean: where(float32(raw) - middle > 1000, middle, float32(raw))
datasets:
  /data: -log(maximum((clean - dark) / span, 1e-6))
