bench_c = executable(
  'bench_c',
  ['from_c.c', 'main.cc'],
  dependencies: ceria_dep,
  override_options: ['c_std=c99', 'unity=off'],
  install: true,
  install_dir: examples_dir / 'bench_c',
  install_rpath: examples_rpath,
)
