if is_variable('ceria_command')
  traced = executable(
    'traced',
    ['Steps.cc', 'Traced.cc'],
    dependencies: [ceria_dep, opencl],
    override_options: ['optimization=1'],
  )
  foreach part : ['trace', 'report', 'advice', 'causes', 'command']
    test(
      'ceria ' + part,
      find_program(part + '_test.py'),
      args: [ceria_command, traced],
      suite: 'trace',
      timeout: 300,
    )
  endforeach

  traced_examples = []
  foreach name : ['bitonic_sort', 'conjugate_gradient', 'fft_filter', 'heat', 'pi']
    traced_examples += is_variable(name) ? [get_variable(name)] : []
  endforeach
  if traced_examples.length() != 0
    test(
      'ceria on the examples',
      find_program('examples_test.py'),
      args: [ceria_command, traced, traced_examples],
      suite: 'trace',
      timeout: 300,
    )
  endif
endif

# Every hook, with faults, children and replays, and under the sanitizers too.
test(
  'model, traced',
  model_test,
  args: 'scripted',
  env: {'CERIA_TRACE': '/dev/null', 'MODEL_PROGRAMS': '100'},
  suite: 'sanitized',
  timeout: 300,
)
