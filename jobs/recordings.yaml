# Multi-channel recordings of shape (samples, channels): subtracts the median over the channels
# from every sample, applies a low-pass FIR filter without delay, and keeps every few samples.
# The filter is a Hamming-windowed sinc, as scipy.signal.firwin designs it.
#
#   mpirun -n 4 h5mill run jobs/recordings.yaml --set recording=probe.nwb --set decimate=12
params:
  recording: recording.nwb
  samples_at: /acquisition/ElectricalSeries/data
  rate: 30000       # samples a second
  cutoff: 500       # Hz; keep it below rate / decimate / 2
  taps: 301         # odd
  decimate: 12
inputs:
  raw: ${recording}:${samples_at}
let:
  samples: float32(raw)
  referenced: samples - median(samples, axis=1, keepdims=True)
  lag: arange(taps) - (taps - 1) / 2
  phase: 2 * pi * cutoff / rate * lag
  hamming: 0.54 + 0.46 * cos(2 * pi * lag / (taps - 1))
  shape: where(lag == 0, 1, sin(phase) / phase) * hamming
  weights: shape / sum(shape)
  filtered: correlate1d(referenced, weights, axis=0)
output: ${recording.stem}_filtered.h5
datasets:
  /data: filtered[::decimate]
  /rate: rate / decimate
  /weights: weights
