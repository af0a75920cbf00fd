library_sources += files('Arenas.cc', 'Budget.cc', 'Directory.cc', 'ForeignArenas.cc', 'HostMemory.cc', 'Window.cc')
