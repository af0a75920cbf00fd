test_sources += files(
  'BufferLifetimeTest.cc',
  'BufferTest.cc',
  'MisuseTest.cc',
  'RecordingTest.cc',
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
