library_sources += files(
  'AddressFlow.cc',
  'FusedEntry.cc',
  'Initialisers.cc',
  'KernelSymbol.cc',
  'Needs.cc',
  'Probe.cc',
  'PtxKernels.cc',
  'Variables.cc',
)
cuda_args = []
if cuda_headers.found()
  library_sources += files(
    'ChildProcess.cc',
    'Compilers.cc',
    'CudaArenas.cc',
    'CudaBackend.cc',
    'CudaCapture.cc',
    'CudaClock.cc',
    'CudaCopier.cc',
    'CudaDevice.cc',
    'CudaGraphs.cc',
    'CudaImage.cc',
    'CudaInterop.cc',
    'CudaKernel.cc',
    'CudaLauncher.cc',
    'CudaMemory.cc',
    'CudaQueues.cc',
    'CudaSymbols.cc',
    'Libraries.cc',
    'LoopGate.cc',
    'ModuleBuilder.cc',
    'Nvcc.cc',
    'Nvrtc.cc',
    'Translation.cc',
  )
  cuda_args += '-DCERIA_CUDA_ROOT="@0@"'.format(cuda_root)
  if wanted['tests'].allowed()
    # So that it is compiled and linted here too.
    static_library('no_cuda', 'NoCuda.cc', include_directories: include_directories('..', '../include'))
  endif
else
  library_sources += files('NoCuda.cc')
endif
