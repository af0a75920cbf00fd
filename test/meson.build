# Each folder adds its Catch2 cases to these, and defines its own programs.
test_sources = files('ScriptedDevice.cc', 'ScriptedMerge.cc')
subdir('sanitizer')
subdir('api')
subdir('check')
subdir('cpu')
subdir('field')
subdir('gpu')
subdir('graph')
subdir('memory')
subdir('merge')
subdir('model')
subdir('opencl')
subdir('program')
subdir('schedule')
subdir('cuda')
test_sources += files('trace/CounterTest.cc')

catch2 = dependency('catch2', required: wanted['tests'], include_type: 'system')
if catch2.found()
  # Apart, since Catch2 2 defines its runner only where it is first included.
  test_main = static_library('main', 'main.cc', dependencies: catch2, override_options: ['optimization=0'])
  # Apart too, since Asio brings in the terminal's macros.
  asio_cases = static_library(
    'asio_cases',
    'api/AsioTest.cc',
    cpp_args: cpp.get_supported_arguments('-Wno-tsan'), # Asio has fences, besides the locks that order its handlers.
    dependencies: [ceria_internal_dep.partial_dependency(includes: true, compile_args: true), catch2],
    override_options: ['optimization=0'],
  )
  tests = executable(
    'ceria_test',
    test_sources,
    dependencies: [ceria_internal_dep, catch2, clblast_for_tests, sanitizer_support],
    link_whole: [test_main, asio_cases],
    # Catch2's macros take longer to optimise than the tests take to run.
    override_options: ['optimization=0'],
  )
  # ThreadSanitizer would shadow the largest ranges, and floods of tasks, with more memory than there is.
  sizes = watches_threads ? '~[huge]' : ''
  # A process may fork safely only while no driver's threads are in it.
  foreach part, filter : {'devices': '[device]', 'forks': '[forks]', 'others': '~[device]~[forks]~[.]'}
    # Under the sanitizers they take the longest, so they start first.
    test('library, ' + part, tests, args: filter + sizes, suite: 'sanitized', timeout: 1500, priority: 1)
  endforeach
  test('library, host process', tests, args: '[host]', timeout: 900)
  foreach kernels : ['cuda', 'mixed']
    cases = '[portable],[' + kernels + ']'
    test('library, ' + kernels, with_card, args: [tests, cases], env: {'TEST_KERNELS': kernels}, kwargs: on_card)
  endforeach
  if cuda_headers.found()
    test('library, NVRTC', tests, args: '[nvrtc]', env: {'KERNELS_DIR': kernels_dir}, timeout: 900)
    subdir('cuda/ahead')
    subdir('cuda/streams')
  endif
else
  message('Catch2 was not found, so the library\'s tests are left out')
endif

subdir('include')
subdir('c')
subdir('python')
subdir('mpi')
subdir('trace')
if wanted['examples'].allowed()
  subdir('examples')
endif
subdir('install')
subdir('docs')
subdir('oclgrind')
