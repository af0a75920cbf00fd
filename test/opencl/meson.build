test_sources += files('KernelTaskTest.cc', 'ProgramBuilderFusionTest.cc', 'ProgramBuilderTest.cc')
test_sources += files('OwnContextTest.cc', 'QuirksTest.cc', 'RangeTest.cc', 'StrandTest.cc')

disguised = executable('disguised', 'Disguised.cc', dependencies: [ceria_dep, opencl], export_dynamic: true)
test('drivers in disguise', disguised, timeout: 120)

clblast_for_tests = dependency('clblast', required: false, include_type: 'system')
if clblast_for_tests.found()
  test_sources += files('NativeTest.cc')
else
  message('CLBlast was not found, so the tests of native functions are left out')
endif
