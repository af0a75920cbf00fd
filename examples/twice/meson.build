twice = executable('twice', 'twice.cc', fs.copyfile(kernels_dir / 'twice.cl'), dependencies: ceria_dep)
