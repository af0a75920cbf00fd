library_sources += files('CArguments.cc', 'CFunction.cc', 'CInterface.cc', 'CStatus.cc', 'Foreign.cc')
