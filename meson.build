project(
  'ceria',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  # Most of a file's time goes to its headers, so sources are compiled 32 at a time. The private names of one target's
  # files must therefore differ.
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3', 'unity=on', 'unity_size=32'],
)

# A subproject's default options give way to those of the project that uses it, so its targets have to insist.
own_options = meson.is_subproject() ? ['cpp_std=c++20', 'unity=on', 'unity_size=32'] : []
wanted = {}
foreach part : ['mpi', 'command', 'examples', 'tests']
  wanted += {part: get_option(part).disable_auto_if(meson.is_subproject())}
endforeach

# Until version 1, each minor version may change the binary interface.
version = meson.project_version().split('.')
soversion = version[0] == '0' ? '0.' + version[1] : version[0]

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wconversion', '-Wno-sign-conversion', language: 'cpp')
if cpp.get_id() == 'gcc'
  # At -O3 these misfire inside fmt 9's `join`, Boost's `small_vector` and libstdc++ 12's string concatenation.
  add_project_arguments('-Wno-stringop-overflow', '-Wno-stringop-overread', '-Wno-restrict', language: 'cpp')
endif
if not get_option('debug') and get_option('b_sanitize') == 'none'
  # Boost checks each use of a `small_vector`, of which a task makes dozens.
  add_project_arguments('-DBOOST_DISABLE_ASSERTS', language: 'cpp')
endif

fmt = dependency('fmt', include_type: 'system')
opencl = dependency('OpenCL', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
threads = dependency('threads')

# The library takes only headers from the toolkit, and loads the driver and NVRTC when it first needs them.
nvcc = find_program('nvcc', dirs: '/usr/local/cuda/bin', required: get_option('cuda'))
cuda_headers = dependency('', required: false)
if nvcc.found()
  cuda_root = import('fs').parent(import('fs').parent(nvcc.full_path()))
  cuda_library_dirs = [cuda_root / 'lib64', cuda_root / 'lib']
  toolkit = declare_dependency(compile_args: cuda_root == '/usr' ? [] : ['-isystem', cuda_root / 'include'])
  if cpp.has_header('nvJitLink.h', dependencies: toolkit, required: get_option('cuda'))
    cuda_headers = toolkit
  endif
endif
if not cuda_headers.found()
  message('The CUDA toolkit, 12 or later, was not found, so the CUDA back end is left out.')
endif

# Only a program that uses the C interface needs a C compiler.
has_c = wanted['examples'].allowed() or wanted['tests'].allowed()
has_c = has_c and add_languages('c', native: false, required: false)

subdir('TaskManager')
subdir('TaskManager/mpi')
subdir('cmake')
subdir('tools/embed')
subdir('kernels')
if get_option('python').allowed()
  subdir('python')
endif
if wanted['command'].allowed()
  subdir('tools/ceria')
endif
if wanted['examples'].allowed()
  subdir('examples')
endif
if wanted['tests'].allowed()
  subdir('test')
endif
