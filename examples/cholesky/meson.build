cholesky_tasks = declare_dependency(
  link_with: static_library(
    'tasks',
    ['DeviceBlas.cc', 'HostBlas.cc', 'Matrix.cc', 'Tasks.cc'],
    dependencies: [ceria_dep, opencl, clblast, openblas, lapacke],
  ),
  include_directories: '..',
  dependencies: [ceria_dep, opencl],
)

cholesky = executable('cholesky', 'main.cc', dependencies: [cholesky_tasks, example_common])
