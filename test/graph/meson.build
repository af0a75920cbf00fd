test_sources += files('CancelTest.cc', 'FailureTest.cc', 'GraphTest.cc', 'JoinTest.cc', 'MarkTest.cc', 'RegionIndexTest.cc', 'TileTest.cc')
