library_sources += files(
  'Bundle.cc',
  'Cancellation.cc',
  'Failure.cc',
  'FailureTrails.cc',
  'Graph.cc',
  'HeldError.cc',
  'PrivateCopies.cc',
  'Region.cc',
  'SegmentMap.cc',
  'SegmentMapTiles.cc',
  'Task.cc',
)
