library_sources += files(
  'AccessWidth.cc',
  'Conduct.cc',
  'MergedEntry.cc',
  'Module.cc',
  'ParameterLoad.cc',
  'Part.cc',
  'Statement.cc',
)
