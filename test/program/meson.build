test_sources += files(
  'DiskCacheTest.cc',
  'KernelSourceTest.cc',
  'KernelStylesTest.cc',
  'RewriterTest.cc',
  '../opencl/ProgramBuilderFusionTest.cc',
  '../opencl/ProgramBuilderTest.cc',
)
