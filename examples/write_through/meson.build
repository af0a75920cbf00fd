write_through = executable(
  'write_through',
  ['Relay.cc', 'main.cc'],
  fs.copyfile(kernels_dir / 'write_through.cl'),
  dependencies: example_common,
)
