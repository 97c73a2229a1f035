# Climate: the time mean, the standard deviation, the mean of each calendar month, and the
# anomalies from those, of a netCDF-4 variable whose first axis is time. Missing values are left
# out. `files` may be a glob, and each file may have its own packing and, if the output's time axis
# is not needed (drop `like` from /anomaly), its own time units.
#
#   mpirun -n 4 h5mill run jobs/climate.yaml --set 'files=sst_*.nc' --set variable=sst
params:
  files: sst_*.nc
  variable: sst
  time_variable: time
inputs:
  packed: ${files}:/${variable}
  time: ${files}:/${time_variable}
let:
  field: unpack(packed)
  month: month_of(time) - 1
  climatology: group_nanmean(field, month, 12)
output: ${variable}_statistics.nc
datasets:
  /mean:
    expr: nanmean(field, axis=0)
    like: packed
    attrs: {cell_methods: "time: mean"}
  /std:
    expr: nanstd(field, axis=0)
    like: packed
    attrs: {cell_methods: "time: standard_deviation"}
  /climatology:
    expr: climatology
    like: packed
    attrs: {long_name: mean of each calendar month}
  /anomaly:
    expr: float32(field - climatology[month])
    like: packed
    compression: deflate:1
    attrs: {long_name: departure from the mean of the calendar month}
