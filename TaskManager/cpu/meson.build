library_sources += files(
  'Coordinator.cc',
  'CpuScheduler.cc',
  'Execution.cc',
  'Parameters.cc',
  'Roster.cc',
  'SharedFunction.cc',
  'Stopper.cc',
)
