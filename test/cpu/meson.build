test_sources += files('ChildTest.cc', 'CpuTaskTest.cc', 'PriorityQueueTest.cc')
