test_sources += files('CpuTaskTest.cc', 'PriorityQueueTest.cc')
