fs = import('fs')

subdir('twice')

cli11 = dependency('CLI11', required: false, include_type: 'system')
if cli11.found()
  subdir('word_count')
  subdir('bench')
else
  message('CLI11 was not found, so the examples word_count and bench are left out.')
endif
