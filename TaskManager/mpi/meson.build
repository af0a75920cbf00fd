# The C++ bindings left the standard with MPI 3, and Open MPI's are slow to compile.
mpi_args = ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']

mpi = dependency('mpi', language: 'cpp', required: wanted['mpi'], include_type: 'system')
if not mpi.found()
  if wanted['mpi'].allowed()
    message('MPI was not found, so the library ceria-mpi is left out.')
  endif
  subdir_done()
endif

# The tests compile these too, since the library does not export them.
mpi_tested = files('Pacing.cc', 'Watch.cc')

libceria_mpi = library(
  'ceria-mpi',
  'Binding.cc',
  'Channel.cc',
  'Cluster.cc',
  'Collectives.cc',
  'Directory.cc',
  'Exchange.cc',
  'Journal.cc',
  'Layout.cc',
  'Lookout.cc',
  'Machine.cc',
  'Message.cc',
  mpi_tested,
  'Process.cc',
  'Rank.cc',
  'RankLoads.cc',
  'Runner.cc',
  'Task.cc',
  'Transfers.cc',
  include_directories: internal_headers,
  cpp_args: mpi_args + direct_calls,
  gnu_symbol_visibility: 'inlineshidden',
  link_args: export_args,
  link_depends: exports,
  dependencies: [ceria_dep, fmt, mpi],
  override_options: own_options,
  version: meson.project_version(),
  soversion: soversion,
  install: true,
  install_rpath: '$ORIGIN',
)

ceria_mpi_dep = declare_dependency(link_with: libceria_mpi, compile_args: mpi_args, dependencies: [ceria_dep, mpi])
meson.override_dependency('ceria-mpi', ceria_mpi_dep)

import('pkgconfig').generate(
  libceria_mpi,
  description: 'Ceria across the ranks of an MPI job',
  libraries: [libceria, mpi],
  extra_cflags: mpi_args,
)
