library_sources += files(
  'Cores.cc',
  'MemoryReserve.cc',
  'Process.cc',
  'SymbolNames.cc',
  'Thread.cc',
  'ThreadPool.cc',
  'Throttle.cc',
  'Types.cc',
)
