installed = {'install': true, 'install_dir': examples_dir / 'bench_mpi'}

bench_mpi = executable(
  'bench_mpi',
  ['Costs.cc', 'HaloExchange.cc', 'main.cc'],
  fs.copyfile(kernels_dir / 'heat.cl', kwargs: installed),
  # As for the tasks of heat, so that both loops are vectorised.
  cpp_args: '-fno-trapping-math',
  dependencies: [heat_mpi_solver, example_ranks],
  install_rpath: examples_rpath,
  kwargs: installed,
)
