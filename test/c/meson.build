if not has_c
  message('No C compiler was found, so the tests of the C interface are left out')
  subdir_done()
endif

c_test = executable('c_test', 'interface_test.c', dependencies: ceria_dep, override_options: ['c_std=c99'])
test('C interface', c_test, env: {'CERIA_CACHE_DIR': ''}, timeout: 120)
