python_extension = python.extension_module(
  '_native',
  native_sources,
  link_with: nanobind,
  # A static libceria stays private to the module.
  link_args: '-Wl,--exclude-libs,ALL',
  dependencies: [ceria_dep, nanobind_headers, fmt],
  install: true,
  install_tag: 'python-runtime',
  subdir: 'ceria',
)

package_files = [
  '__init__.py',
  '_adoptions.py',
  '_arrays.py',
  '_awaiting.py',
  '_buffer.py',
  '_command.py',
  '_dlpack.py',
  '_ending.py',
  '_errors.py',
  '_group.py',
  '_manager.py',
  '_native.pyi',
  '_recording.py',
  '_reports.py',
  '_where.py',
  'py.typed',
]
python.install_sources(package_files, subdir: 'ceria')

# With these beside the extension, `python` in the build folder can be on PYTHONPATH.
foreach file : package_files
  import('fs').copyfile(file)
endforeach
