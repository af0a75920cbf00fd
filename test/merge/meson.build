test_sources += files('MergingTest.cc', 'Sampler.cc', 'SameBytesTest.cc')
if cuda_headers.found()
  test_sources += files('PartTest.cc')
endif
