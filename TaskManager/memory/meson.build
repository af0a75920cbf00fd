library_sources += files('Arenas.cc', 'Budget.cc', 'Directory.cc', 'HostMemory.cc', 'Window.cc')
