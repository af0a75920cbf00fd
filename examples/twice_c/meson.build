installed = {'install': true, 'install_dir': examples_dir / 'twice_c'}

twice_c = executable(
  'twice_c',
  'twice.c',
  fs.copyfile(kernels_dir / 'twice.cl', kwargs: installed),
  link_depends: fs.copyfile(kernels_dir / 'twice.cu', kwargs: installed),
  dependencies: ceria_dep,
  override_options: ['c_std=c99'],
  install_rpath: examples_rpath,
  kwargs: installed,
)
