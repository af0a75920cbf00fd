test_sources += files(
  'BackendsTest.cc',
  'EvictionTest.cc',
  'ExpressTest.cc',
  'LateEndsTest.cc',
  'PacingTest.cc',
  'PlacementTest.cc',
  'ReductionTest.cc',
  'StragglerTest.cc',
)
