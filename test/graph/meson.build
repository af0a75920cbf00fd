test_sources += files('CancelTest.cc', 'FailureTest.cc', 'GraphTest.cc', 'JoinTest.cc', 'MarkTest.cc', 'PartialReadTest.cc', 'RegionIndexTest.cc')
test_sources += files('BoxTest.cc', 'LedgerTest.cc', 'OverlapTest.cc', 'PitchedTest.cc', 'TileTest.cc')
