installed = {'install': true, 'install_dir': examples_dir / 'conjugate_gradient'}

conjugate_gradient = executable(
  'conjugate_gradient',
  ['Commands.cc', 'LineReader.cc', 'Matrix.cc', 'MatrixMarket.cc', 'Reference.cc', 'Solution.cc', 'Solver.cc'],
  'main.cc',
  fs.copyfile(kernels_dir / 'conjugate_gradient.cl', kwargs: installed),
  link_depends: fs.copyfile(kernels_dir / 'conjugate_gradient.cu', kwargs: installed),
  dependencies: example_common,
  install_rpath: examples_rpath,
  kwargs: installed,
)
