library_sources = []
# First, so that the small functions which list a task are compiled together.
subdir('schedule')
subdir('graph')
subdir('memory')
subdir('api')
subdir('check')
subdir('cpu')
subdir('gpu')
subdir('opencl')
subdir('support')
subdir('cuda')
subdir('program')
subdir('ptx')
subdir('trace')
subdir('foreign')

# Only headers of Boost are used, so nothing is linked and no module is looked for.
cpp.has_header('boost/lockfree/spsc_queue.hpp', required: true)

public_headers = include_directories('include')
internal_headers = include_directories('.')
library_dependencies = [fmt, opencl, json, threads, cuda_headers]

# A task crosses many small functions, so calls within a library must be direct, to exported ones too.
# So must be the way to a thread's few variables, which a child task reads a dozen times.
direct_calls = cpp.get_supported_arguments('-fno-semantic-interposition', '-ftls-model=initial-exec')
exports = files('exports.map')
export_args = ['-Wl,-Bsymbolic-functions', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']
# The libraries leave handlers for signals and for exit, so `dlclose` must not unload them.
export_args += '-Wl,-z,nodelete'

# The tests and the ceria command link this, since they use names that the library does not export.
internals = static_library(
  'internals',
  library_sources,
  include_directories: [public_headers, internal_headers],
  cpp_args: cuda_args + direct_calls,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
  override_options: own_options,
  dependencies: library_dependencies,
)
ceria_internal_dep = declare_dependency(
  link_with: internals,
  include_directories: [public_headers, internal_headers],
  dependencies: library_dependencies,
)

libceria = library(
  'ceria',
  link_whole: internals,
  link_args: export_args,
  link_depends: exports,
  dependencies: [fmt, opencl, threads], # What the pkg-config file asks of a user. The others are only headers.
  version: meson.project_version(),
  soversion: soversion,
  install: true,
)

ceria_dep = declare_dependency(
  link_with: libceria,
  include_directories: public_headers,
  dependencies: threads,
  variables: {'embed': 'ceria-embed'},
)
meson.override_dependency('ceria', ceria_dep)

install_subdir('include/ceria', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  libceria,
  description: 'A task manager with a pipelined GPU scheduler',
  variables: {'embed': '${prefix}' / get_option('bindir') / 'ceria-embed'},
)
