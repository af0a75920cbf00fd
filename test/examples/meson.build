# The examples are tested as whole programs. Each script takes the path of what it tests, and can be run by hand.

test('twice', find_program('twice_test.py'), args: [twice], suite: 'examples', timeout: 120)
if has_c
  test('twice in C', find_program('twice_test.py'), args: [twice_c], suite: 'examples', timeout: 120)
  test('bench_c', bench_c, args: '1000', env: {'CERIA_CACHE_DIR': ''}, suite: 'examples', timeout: 120)
endif

foreach name : [
  'bitonic_sort',
  'cholesky',
  'conjugate_gradient',
  'divergence',
  'fft_filter',
  'heat',
  'pi',
  'write_through',
]
  if is_variable(name)
    test(name, find_program(name + '_test.py'), args: [get_variable(name)], suite: 'examples', timeout: 300)
  endif
endforeach

# The program factors only its built-in matrix, so harder ones go straight to the routines.
if is_variable('cholesky') and catch2.found()
  host_blas_test = executable(
    'host_blas_test',
    'HostBlasTest.cc',
    include_directories: '..',
    dependencies: [cholesky_tasks, catch2],
    link_whole: test_main,
    override_options: ['optimization=0'],
  )
  test('cholesky\'s diagonal factor', host_blas_test, suite: 'examples', timeout: 120)
endif

if cli11.found()
  word_count_test = find_program('word_count_test.py')
  foreach part : ['Counts', 'Inputs', 'BadInput', 'Devices', 'Large']
    test('word_count ' + part, word_count_test, args: [word_count, part], suite: 'examples', timeout: 300)
  endforeach

  test(
    'bench',
    find_program('bench_test.py'),
    args: [bench],
    env: {'BENCH_PEERS': ','.join(bench_peers), 'BENCH_OPTIONAL': ','.join(bench_optional)},
    suite: 'examples',
    timeout: 300,
  )
endif

# These need a CUDA card. Without one they are skipped.
cuda_test = find_program('cuda_test.py')
cuda_examples = ['twice', 'word_count', 'write_through', 'divergence', 'heat', 'conjugate_gradient']
foreach name : cuda_examples + (has_cuda_libraries ? ['cholesky', 'bench'] : [])
  if is_variable(name)
    test(
      name + ' on CUDA',
      cuda_test,
      args: [twice, get_variable(name), 'Examples.test_' + name],
      suite: 'examples',
      timeout: 300,
    )
  endif
endforeach
