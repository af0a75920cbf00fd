example_common = declare_dependency(
  link_with: static_library(
    'common',
    ['Console.cc', 'Files.cc', 'Interrupts.cc', 'Program.cc', 'Progress.cc', 'Session.cc'],
    dependencies: [ceria_dep, cli11, fmt],
  ),
  include_directories: '..',
  dependencies: [ceria_dep, fmt],
)

if stb.found()
  example_png = declare_dependency(
    link_with: static_library('picture', 'Png.cc', dependencies: [example_common, stb]),
    dependencies: [example_common, stb],
  )
endif
