if cuda_headers.found()
  test_sources += files('CompilerTest.cc', 'CudaTaskTest.cc', 'NeedsTest.cc', 'NvccTest.cc', 'PtxFileTest.cc')
  test_sources += files('SymbolTest.cc')
endif

with_card = executable(
  'with_card',
  'WithCard.cc',
  include_directories: '..',
  dependencies: ceria_internal_dep,
  override_options: ['optimization=0'],
)

on_card = {'suite': 'card', 'timeout': 1800, 'is_parallel': false}
foreach kernels : ['cuda', 'mixed']
  test('model, ' + kernels, with_card, args: [model_test, 'devices'], env: {'TEST_KERNELS': kernels}, kwargs: on_card)
endforeach

if cuda_headers.found()
  late_libraries = executable('late_libraries', 'LateLibraries.cc', dependencies: ceria_internal_dep)
  test('CUDA libraries, loaded late', late_libraries, timeout: 120)
endif
