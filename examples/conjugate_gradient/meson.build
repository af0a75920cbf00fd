installed = {'install': true, 'install_dir': examples_dir / 'conjugate_gradient'}

conjugate_gradient_tasks = declare_dependency(
  link_with: static_library(
    'tasks',
    ['Commands.cc', 'Matrix.cc', 'Reference.cc', 'Solver.cc'],
    dependencies: [ceria_dep, fmt],
  ),
  include_directories: '..',
  dependencies: ceria_dep,
)

conjugate_gradient = executable(
  'conjugate_gradient',
  ['LineReader.cc', 'MatrixMarket.cc', 'Solution.cc', 'main.cc'],
  fs.copyfile(kernels_dir / 'conjugate_gradient.cl', kwargs: installed),
  link_depends: fs.copyfile(kernels_dir / 'conjugate_gradient.cu', kwargs: installed),
  dependencies: [conjugate_gradient_tasks, example_common],
  install_rpath: examples_rpath,
  kwargs: installed,
)
