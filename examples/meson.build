fs = import('fs')

subdir('twice')
