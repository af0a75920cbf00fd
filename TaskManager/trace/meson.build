library_sources += files(
  'Arrows.cc',
  'Dependencies.cc',
  'EventWriter.cc',
  'Journal.cc',
  'Json.cc',
  'TraceFile.cc',
  'Tracer.cc',
)
