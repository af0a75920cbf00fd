model_test = executable(
  'model_test',
  'Commands.cc',
  'Commuting.cc',
  'CoreMachine.cc',
  'Creation.cc',
  'Cutter.cc',
  'Edges.cc',
  'Effects.cc',
  'Errors.cc',
  'Generator.cc',
  'Interpreter.cc',
  'Knowledge.cc',
  'Loops.cc',
  'Machine.cc',
  'Native.cc',
  'Outcomes.cc',
  'Overlaps.cc',
  'Printer.cc',
  'Program.cc',
  'Runner.cc',
  'Shrinker.cc',
  'Storage.cc',
  'Trace.cc',
  'Trial.cc',
  'main.cc',
  '../ScriptedDevice.cc',
  '../ScriptedMerge.cc',
  cuda_headers.found() ? 'CudaNative.cc' : [],
  cpp_args: '-DHAS_CUDA=' + cuda_headers.found().to_string(),
  include_directories: '..',
  dependencies: [ceria_internal_dep, sanitizer_support],
  override_options: ['optimization=1'],
)

foreach driver : ['scripted', 'core', 'devices']
  test('model, ' + driver, model_test, args: driver, suite: 'sanitized', timeout: 900)
endforeach

# Orders of events that very few programs reach: the first seed, and the count of programs.
rare_orders = {
  'a cause that changes while a task is being skipped': ['1326875', '4'],
  'a cancelled parent of a skipped child': ['4038950', '23'],
}
foreach name, programs : rare_orders
  test('model, ' + name, model_test, args: 'core', env: {'MODEL_SEED': programs[0], 'MODEL_PROGRAMS': programs[1]})
endforeach
