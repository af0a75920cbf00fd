test_sources += files('ChainTest.cc')

long_run = executable(
  'long_run',
  'Footprint.cc',
  'LongRun.cc',
  '../ScriptedDevice.cc',
  '../ScriptedMerge.cc',
  include_directories: '..',
  dependencies: ceria_internal_dep,
  override_options: ['optimization=1'],
)

is_fast = get_option('b_sanitize') == 'none' and get_option('optimization') not in ['0', 'g']
foreach driver, tasks : {'scripted': is_fast ? 10000000 : 1000000, 'copied': 400000, 'in_place': 400000}
  test('long run, ' + driver, long_run, args: [driver, tasks.to_string()], timeout: 600)
endforeach

soak = executable(
  'soak',
  'Footprint.cc',
  'Soak.cc',
  'SoakRequest.cc',
  include_directories: '..',
  dependencies: [ceria_dep, fmt, sanitizer_support],
)
foreach way, zero_copy : {'copied': '0', 'in place': '1'}
  requests = is_fast ? '40000' : '4000'
  test('soak, ' + way, soak, args: requests, env: {'CERIA_ZERO_COPY': zero_copy}, suite: 'sanitized', timeout: 600)
endforeach

field_client = executable('field_client', 'Client.cc', dependencies: ceria_dep)
field_programs = [
  executable('field_late_kernel', 'LateKernel.cc', dependencies: ceria_dep),
  executable('field_signals', 'Signals.cc', dependencies: ceria_dep),
]
process_test = find_program('process_test.py')
script_helpers = {'PYTHONPATH': meson.project_source_root() / 'test/examples'}
foreach part : ['Cache', 'Locale', 'Exit', 'Signals']
  test(
    'processes, ' + part,
    process_test,
    args: [field_client, part],
    depends: field_programs,
    env: script_helpers,
    timeout: 300,
  )
endforeach
