tool_cli11 = dependency('CLI11', required: wanted['command'], include_type: 'system')
if not tool_cli11.found()
  message('CLI11 was not found, so the ceria command is left out.')
  subdir_done()
endif

ceria_command = executable(
  'ceria',
  [
    'Advice.cc',
    'Cache.cc',
    'Causes.cc',
    'ChainAdvice.cc',
    'Check.cc',
    'Commands.cc',
    'CopyAdvice.cc',
    'CriticalPath.cc',
    'Dot.cc',
    'Events.cc',
    'Format.cc',
    'Info.cc',
    'LaunchAdvice.cc',
    'Machine.cc',
    'Merge.cc',
    'Output.cc',
    'Reader.cc',
    'Report.cc',
    'ReportCommand.cc',
    'StallAdvice.cc',
    'Svg.cc',
    'main.cc',
  ],
  cpp_args: '-DCERIA_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [ceria_internal_dep, tool_cli11, dependency('dl')],
  # More would double the time to build it, and read a trace little faster.
  override_options: ['optimization=1'],
  install: true,
)
