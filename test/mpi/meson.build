mpirun = find_program('mpirun', required: false)
if not mpi.found() or not mpirun.found()
  message('MPI or mpirun was not found, so the tests across ranks are left out.')
  subdir_done()
endif

mpi_test = executable(
  'mpi_test',
  'Cases.cc',
  'Endings.cc',
  'Failures.cc',
  'Footprint.cc',
  'KernelForms.cc',
  'Mismatches.cc',
  'Model.cc',
  'Routes.cc',
  'Transfers.cc',
  'Usage.cc',
  'main.cc',
  mpi_tested,
  include_directories: internal_headers,
  dependencies: [ceria_mpi_dep, sanitizer_support],
  override_options: ['optimization=0'],
)

# The scripts take the build folder, and can be run by hand.
if get_option('b_sanitize') != 'none'
  test(
    'mpi, sanitized',
    find_program('sanitized_test.py'),
    args: meson.project_build_root(),
    depends: mpi_test,
    suite: 'sanitized',
    timeout: 900,
  )
endif

library_script = find_program('library_test.py')
foreach part : ['Model', 'Cases', 'Endings', 'Machine']
  test(
    'mpi ' + part,
    library_script,
    args: [meson.project_build_root(), part],
    depends: mpi_test,
    suite: 'mpi',
    timeout: 300,
  )
endforeach

built_examples = []
examples_script = find_program('examples_test.py')
foreach name, part : {'word_count': 'WordCount', 'heat': 'Heat', 'cholesky': 'Cholesky', 'bench': 'Bench'}
  if is_variable(name + '_mpi')
    built_examples += get_variable(name + '_mpi')
    test(
      name + '_mpi',
      examples_script,
      args: [meson.project_build_root(), part],
      depends: [get_variable(name + '_mpi'), ceria_command] + (name == 'bench' ? [] : [get_variable(name)]),
      suite: 'mpi',
      timeout: 300,
    )
  endif
endforeach

test(
  'mpi over a network',
  find_program('network_test.py'),
  args: meson.project_build_root(),
  depends: [mpi_test] + built_examples,
  suite: 'mpi',
  timeout: 600,
)
