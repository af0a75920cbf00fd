test_sources += files(
  'FaultSweepTest.cc',
  'GpuSchedulerTest.cc',
  'HazardTest.cc',
  'ImageTest.cc',
  'PassTest.cc',
  'TimeoutTest.cc',
  'WaitingTest.cc',
)

endless_kernel = executable('endless_kernel', 'EndlessKernel.cc', dependencies: ceria_dep)
foreach zero_copy : ['0', '1']
  test('endless kernel, zero_copy ' + zero_copy, endless_kernel, env: {'CERIA_ZERO_COPY': zero_copy}, timeout: 120)
endforeach
