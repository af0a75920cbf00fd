project(
  'ceria',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'warning_level=3'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments('-Wconversion', '-Wno-sign-conversion', language: 'cpp')
if cpp.get_id() == 'gcc'
  # At -O3 these two misfire inside fmt 9's `join` and libstdc++ 12's string concatenation.
  add_project_arguments('-Wno-stringop-overflow', '-Wno-restrict', language: 'cpp')
endif

fmt = dependency('fmt', include_type: 'system')
opencl = dependency('OpenCL', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
threads = dependency('threads')

subdir('TaskManager')
subdir('kernels')
subdir('examples')
subdir('test')
