divergence = executable(
  'divergence',
  ['Branches.cc', 'Checks.cc', 'Turns.cc', 'main.cc'],
  fs.copyfile(kernels_dir / 'divergence.cl'),
  dependencies: example_common,
)
