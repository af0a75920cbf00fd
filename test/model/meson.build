model_test = executable(
  'model_test',
  'Commands.cc',
  'CoreMachine.cc',
  'Generator.cc',
  'Interpreter.cc',
  'Machine.cc',
  'Native.cc',
  'Printer.cc',
  'Program.cc',
  'Runner.cc',
  'Shrinker.cc',
  'Storage.cc',
  'Trace.cc',
  'Trial.cc',
  'main.cc',
  '../ScriptedDevice.cc',
  include_directories: [internal_headers, include_directories('..')],
  dependencies: [ceria_dep, library_dependencies],
  override_options: ['optimization=1'],
)

foreach driver : ['scripted', 'core', 'opencl']
  test('model, ' + driver, model_test, args: driver, suite: 'sanitized', timeout: 900)
endforeach

# A task that is skipped while its predecessors are still ending must quote the failure that they end with.
test(
  'model, a cause that changes',
  model_test,
  args: 'core',
  env: {'MODEL_SEED': '1326875', 'MODEL_PROGRAMS': '4'},
  timeout: 120,
)
