library_sources += files('Conduct.cc', 'MergedEntry.cc', 'Module.cc', 'ParameterLoad.cc', 'Part.cc', 'Statement.cc')
