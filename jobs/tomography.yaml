# Tomography, Data Exchange layout: turns raw projections into absorbance.
# Normalises by the mean dark and flat, replaces outliers by their 3x3 median, and takes -log.
#
#   mpirun -n 4 h5mill run jobs/tomography.yaml --set scan=tooth.h5 --set sinograms=1
params:
  scan: tooth.h5
  outlier: 0.1      # a transmission this far from its 3x3 median is replaced by it
  least: 1e-6       # the smallest transmission, which bounds the logarithm
  sinograms: 0      # 0 writes (angle, row, column); 1 writes (row, angle, column)
  compression: none
inputs:
  raw: ${scan}:/exchange/data
  darks: ${scan}:/exchange/data_dark
  flats: ${scan}:/exchange/data_white
let:
  dark: mean(darks, axis=0, dtype=float32)
  flat: mean(flats, axis=0, dtype=float32)
  # A pixel that does not answer to the beam counts as transparent.
  seen: where(flat > dark, (float32(raw) - dark) / (flat - dark), 1)
  usual: median_filter(seen, size=(1, 3, 3))
  clean: where(abs(seen - usual) > outlier, usual, seen)
  absorbance: -log(maximum(clean, least))
output: ${scan.stem}_corrected.h5
datasets:
  /exchange/data:
    expr: transpose(absorbance, (sinograms, 1 - sinograms, 2))
    compression: ${compression}
    attrs: {long_name: absorbance}
  /stats/mean_transmission: mean(clean, axis=(1, 2))
copy:
  - ${scan}:/exchange/theta
