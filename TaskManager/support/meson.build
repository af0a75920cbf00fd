library_sources += files('Cores.cc', 'MemoryReserve.cc', 'Process.cc', 'Thread.cc', 'ThreadPool.cc', 'Throttle.cc', 'Types.cc')
