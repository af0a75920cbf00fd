test_sources += files('BackendsTest.cc', 'EvictionTest.cc', 'LateEndsTest.cc', 'PlacementTest.cc', 'ReductionTest.cc')
