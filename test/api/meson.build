test_sources += files(
  'ArgumentsTest.cc',
  'AsyncTest.cc',
  'BufferLifetimeTest.cc',
  'BufferTest.cc',
  'CommuteTest.cc',
  'CopyTest.cc',
  'ExitTest.cc',
  'HostProcessTest.cc',
  'HostReplayTest.cc',
  'LoopTest.cc',
  'MisuseTest.cc',
  'ProgramCodeTest.cc',
  'RecordingTest.cc',
  'ReplayCallsTest.cc',
  'ReplayTilesTest.cc',
  'ReplayValuesTest.cc',
  'ReplayHandleTest.cc',
  'RequestTest.cc',
  'ScratchTest.cc',
  'SettingsTest.cc',
  'TagTest.cc',
)

static_manager = executable(
  'static_manager',
  'StaticManager.cc',
  include_directories: '..',
  dependencies: [ceria_dep, sanitizer_support],
)
test('static manager', static_manager, suite: 'sanitized', timeout: 120)

through_library = shared_library('through_library', 'ThroughLibrary.cc', dependencies: ceria_dep)
test(
  'exit through another library',
  executable('through_library_main', 'ThroughLibraryMain.cc', link_with: through_library),
  timeout: 120,
)

openmp = dependency('openmp', required: false)
if openmp.found()
  openmp_binding = executable('openmp_binding', 'OpenMpBinding.cc', dependencies: [ceria_dep, openmp])
  test('OpenMP binding', openmp_binding, env: {'OMP_PROC_BIND': 'true', 'OMP_PLACES': 'threads'}, timeout: 120)
endif
