test_sources += files(
  'DiskCacheTest.cc',
  'KernelSourceTest.cc',
  'RewriterTest.cc',
  '../opencl/ProgramBuilderFusionTest.cc',
  '../opencl/ProgramBuilderTest.cc',
)
