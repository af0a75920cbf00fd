if not find_program('oclgrind', required: false).found()
  message('Oclgrind was not found, so the kernels are not checked under it')
  subdir_done()
endif
if get_option('b_sanitize') != 'none'
  message('Oclgrind must be loaded first, and so must a sanitizer, so the kernels are not checked under it')
  subdir_done()
endif

oclgrind_test = find_program('oclgrind_test.py')
oclgrind_kernels = executable(
  'oclgrind_kernels',
  'Kernels.cc',
  include_directories: include_directories('..'),
  dependencies: ceria_dep,
  override_options: ['optimization=0'],
)
settings = {'env': script_helpers, 'suite': 'oclgrind', 'timeout': 300}
test('kernels', oclgrind_test, args: [oclgrind_kernels, 'Kernels'], kwargs: settings)

foreach name : [
  'bitonic_sort',
  'cholesky',
  'conjugate_gradient',
  'divergence',
  'fft_filter',
  'heat',
  'pi',
  'twice',
  'word_count',
  'write_through',
]
  if is_variable(name)
    test(name, oclgrind_test, args: [get_variable(name), 'Examples.test_' + name], kwargs: settings)
  endif
endforeach
