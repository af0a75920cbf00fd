if not is_variable('python_extension')
  subdir_done()
endif

test(
  'Python',
  python,
  args: ['-m', 'pytest', '-q', '-p', 'no:cacheprovider', meson.current_source_dir()],
  env: {'PYTHONPATH': meson.project_build_root() / 'python', 'PYTHONDONTWRITEBYTECODE': '1'},
  depends: python_extension,
  suite: 'python',
  timeout: 600,
)
