python = import('python').find_installation(
  get_option('interpreter'),
  modules: 'nanobind',
  pure: false,
  required: get_option('python'),
)
if not python.found()
  subdir_done()
endif

# nanobind comes as sources, in a Python package.
nanobind_root = run_command(python, '-c', 'import nanobind; print(nanobind.__path__[0])', check: true).stdout().strip()
nanobind_headers = declare_dependency(
  compile_args: ['-isystem', nanobind_root / 'include', '-DNDEBUG'],
  dependencies: python.dependency(include_type: 'system'),
)
nanobind = static_library(
  'nanobind',
  nanobind_root / 'src/nb_combined.cpp',
  cpp_args: ['-isystem', nanobind_root / 'ext/robin_map/include', '-fno-strict-aliasing', '-w'],
  dependencies: nanobind_headers,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

native_sources = files(
  'native/Arrays.cc',
  'native/Command.cc',
  'native/DlPack.cc',
  'native/Errors.cc',
  'native/Invocation.cc',
  'native/Loans.cc',
  'native/Manager.cc',
  'native/Modes.cc',
  'native/Module.cc',
  'native/Site.cc',
  'native/Tasks.cc',
)
subdir('ceria')
