# Tomography, NXtomo layout: the correction of tomography.yaml for one stack of frames in which
# image_key marks projections (0), flats (1) and darks (2). Writes the Data Exchange layout.
#
#   mpirun -n 4 h5mill run jobs/tomography_nxtomo.yaml --set scan=scan.nxs
params:
  scan: scan.nxs
  frames_at: /entry/instrument/detector/data
  keys_at: /entry/instrument/detector/image_key
  angles_at: /entry/sample/rotation_angle
  outlier: 0.1      # a transmission this far from its 3x3 median is replaced by it
  least: 1e-6       # the smallest transmission, which bounds the logarithm
  sinograms: 0      # 0 writes (angle, row, column); 1 writes (row, angle, column)
  compression: none
inputs:
  frames: ${scan}:${frames_at}
  key: ${scan}:${keys_at}
  angles: ${scan}:${angles_at}
let:
  raw: frames[key == 0]
  flat: mean(frames[key == 1], axis=0, dtype=float32)
  dark: mean(frames[key == 2], axis=0, dtype=float32)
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
  /exchange/theta: angles[key == 0]
  /stats/mean_transmission: mean(clean, axis=(1, 2))
