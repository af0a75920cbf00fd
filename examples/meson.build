fs = import('fs')

cli11 = dependency('CLI11', required: wanted['examples'], include_type: 'system')
# Linked in, so that a program can be copied to a machine without it.
stb = dependency('stb', required: false, static: true, include_type: 'system')

# The toolkit's libraries, which load on a machine that has no driver.
cuda_libraries = []
foreach name : cuda_headers.found() ? ['cudart', 'cublas', 'cusolver', 'cusparse', 'nvrtc'] : []
  cuda_libraries += cpp.find_library(name, dirs: cuda_library_dirs, required: false)
endforeach
has_cuda_libraries = cuda_headers.found()
foreach library : cuda_libraries
  has_cuda_libraries = has_cuda_libraries and library.found()
endforeach
if not has_cuda_libraries
  message('The CUDA toolkit with its libraries was not found, so cholesky and bench leave out their CUDA parts.')
endif

# Each is installed in a folder of its own, with its kernels beside it as in the build. Their names are too common
# for the PATH.
examples_dir = get_option('libexecdir') / 'ceria'
to_prefix = '$ORIGIN/..'
foreach part : examples_dir.split('/')
  to_prefix += part == '.' ? '' : '/..'
endforeach
examples_rpath = (fs.is_absolute(examples_dir) ? get_option('prefix') : to_prefix) / get_option('libdir')
cuda_examples_rpath = ':'.join([examples_rpath] + (has_cuda_libraries ? cuda_library_dirs : []))

subdir('twice')
if has_c
  subdir('twice_c')
  subdir('bench_c')
endif

if not cli11.found()
  message('CLI11 was not found, so every example but twice and those in C is left out.')
  subdir_done()
endif

subdir('common')
subdir('word_count')
subdir('bitonic_sort')
subdir('fft_filter')
subdir('write_through')
subdir('divergence')
if cpp.has_header('Random123/philox.h')
  subdir('pi')
else
  message('Random123 was not found, so the example pi is left out.')
endif
subdir('heat')
subdir('conjugate_gradient')

clblast = dependency('clblast', required: false, include_type: 'system')
openblas = dependency('openblas', required: false, include_type: 'system')
lapacke = dependency('lapacke', required: false, include_type: 'system')
if clblast.found() and openblas.found() and lapacke.found()
  subdir('cholesky')
else
  message('CLBlast, OpenBLAS or LAPACKE was not found, so the example cholesky is left out.')
endif

subdir('mpi')
subdir('bench')
