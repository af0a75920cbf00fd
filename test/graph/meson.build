test_sources += files('CancelTest.cc', 'FailureTest.cc', 'GraphTest.cc', 'MarkTest.cc', 'TileTest.cc')
