# ceria-embed runs NVRTC during the build, whose leaks a sanitizer would report.
if get_option('b_sanitize') != 'none' or not meson.can_run_host_binaries()
  subdir_done()
endif

built_ahead = custom_target(
  input: 'ahead.cu',
  output: 'ahead.cc',
  depfile: 'ahead.d',
  command: [
    ceria_embed,
    ['-o', '@OUTPUT@', '-d', '@DEPFILE@', '--ptx', '80', '--ptx', '90', '--options=-DSCALE=2', '@INPUT@'],
  ],
)
driver_only = executable(
  'driver_only',
  ['DriverOnly.cc', built_ahead],
  include_directories: '../..',
  dependencies: [ceria_internal_dep, catch2],
  link_whole: test_main,
  link_args: '-Wl,--wrap=dlopen',
  override_options: ['optimization=0', 'unity=off'],
)
test('built ahead', driver_only)
test('built ahead, on a card', with_card, args: [driver_only, '[cuda]'], kwargs: on_card)
