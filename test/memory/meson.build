test_sources += files('ArenasTest.cc', 'DeviceViewTest.cc', 'HomeTest.cc')
