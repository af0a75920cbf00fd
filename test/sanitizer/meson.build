# Every build defines both targets, so that the linter finds them.
exception_counts = static_library('exception_counts', 'ExceptionCounts.cc', build_by_default: false)
watches_threads = get_option('b_sanitize') == 'thread'
# For each program of the suite `sanitized`.
sanitizer_support = declare_dependency(link_whole: watches_threads ? exception_counts : [])

shared_error = executable(
  'shared_error',
  'SharedError.cc',
  dependencies: [ceria_dep, threads, sanitizer_support],
  build_by_default: false,
)
if watches_threads
  test('a shared error', shared_error, suite: 'sanitized')
  foreach mode : ['race', 'unrelated']
    reports_race = ['-c', '"$@" 2>&1 | grep "SUMMARY: ThreadSanitizer: data race"', 'sh', shared_error, mode]
    test('a shared error, ' + mode, find_program('sh'), args: reports_race, suite: 'sanitized')
  endforeach
endif
