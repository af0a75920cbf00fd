library_sources += files(
  'Arrows.cc',
  'Dependencies.cc',
  'EventWriter.cc',
  'Journal.cc',
  'Json.cc',
  'ListCauses.cc',
  'Owners.cc',
  'TraceFile.cc',
  'Tracer.cc',
)
