test('layout', find_program('layout_test.py'))

eigen = dependency('eigen3', required: false, include_type: 'system')
if not eigen.found()
  message('Eigen was not found, so the tests of its matrices are left out')
endif
if catch2.found()
  views_test = executable(
    'views_test',
    ['ViewTest.cc'] + (eigen.found() ? ['EigenTest.cc'] : []),
    include_directories: '..',
    dependencies: [ceria_dep, catch2, eigen],
    link_whole: test_main,
    override_options: ['optimization=0'],
  )
  test('views', views_test)
endif

headers_test = find_program('headers_test.py')
has_cublas = cuda_headers.found() and cpp.has_header('cublas_v2.h', dependencies: cuda_headers)
test(
  'headers alone',
  headers_test,
  args: [meson.project_build_root(), cpp.cmd_array()[-1], 'Alone'],
  env: {'HAS_CUBLAS': has_cublas.to_string()},
  timeout: 120,
)
foreach name : ['g++', 'clang++']
  compiler = find_program(name, required: false)
  if compiler.found()
    arguments = [meson.project_build_root(), compiler.full_path(), 'Misuses']
    test('misuses, ' + name, headers_test, args: arguments, timeout: 120)
  else
    message(name + ' was not found, so its messages for misuses are not checked')
  endif
endforeach
