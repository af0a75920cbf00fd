test_sources += files('ArenasTest.cc', 'HomeTest.cc')
