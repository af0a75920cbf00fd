cudart = cpp.find_library('cudart', dirs: cuda_library_dirs, required: false)
cublas = cpp.find_library('cublas', dirs: cuda_library_dirs, required: false)
if not cudart.found()
  subdir_done()
endif

compiled_by_nvcc = custom_target(
  input: 'Kernels.cu',
  output: 'Kernels.o',
  depfile: 'Kernels.d',
  command: [
    nvcc,
    ['-std=c++20', '-Xcompiler=-fPIC', '-I' + meson.project_source_root() / 'TaskManager/include'],
    ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
capture_tests = cublas.found() ? files('CaptureTest.cc', '../../ScriptedDevice.cc', '../../ScriptedMerge.cc') : []
own_streams = executable(
  'own_streams',
  ['StreamTest.cc', capture_tests, compiled_by_nvcc],
  include_directories: '../..',
  dependencies: [ceria_internal_dep, catch2, cudart, cublas],
  link_whole: test_main,
  override_options: ['optimization=0', 'unity=off'],
)
foreach kernels : ['cuda', 'mixed']
  test(
    'own streams, ' + kernels,
    with_card,
    args: [own_streams, '[' + kernels + ']'],
    env: {'TEST_KERNELS': kernels},
    kwargs: on_card,
  )
endforeach
