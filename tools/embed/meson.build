ceria_embed = executable(
  'ceria-embed',
  ['Collector.cc', 'Outputs.cc', 'PtxBuilder.cc', 'main.cc'],
  dependencies: ceria_internal_dep,
  override_options: own_options + ['optimization=0'], # The library does the work.
  install: true,
)
meson.override_find_program('ceria-embed', ceria_embed)
