bench_sources = files(
  'Harness.cc',
  'Process.cc',
  'Report.cc',
  'Row.cc',
  'main.cc',
  'peers/CeriaOnCpu.cc',
  'peers/CeriaOnDevice.cc',
  'peers/Cerium.cc',
  'peers/OpenCl.cc',
  'peers/ThreeQueues.cc',
  'peers/Ways.cc',
  'problems/Arrays.cc',
  'problems/Graphs.cc',
  'problems/Hashes.cc',
  'workloads/Budget.cc',
  'workloads/Cpu.cc',
  'workloads/Idle.cc',
  'workloads/Launches.cc',
  'workloads/Placement.cc',
  'workloads/Scale.cc',
  'workloads/Streams.cc',
  'workloads/Words.cc',
)
bench_dependencies = [word_count_chunks, cli11, json, opencl]
bench_peers = []

openmp = dependency('openmp', required: false)
starpu = dependency('starpu-1.3', 'starpu-1.4', required: false, include_type: 'system')
tbb = dependency('tbb', version: '>=2021', required: false, include_type: 'system')

foreach name, peer : {
  'OpenMP': {'library': openmp, 'source': 'peers/OpenMp.cc', 'macro': 'BENCH_OPENMP'},
  'StarPU': {'library': starpu, 'source': 'peers/StarPu.cc', 'macro': 'BENCH_STARPU'},
  'oneTBB': {'library': tbb, 'source': 'peers/OneTbb.cc', 'macro': 'BENCH_TBB'},
}
  if peer['library'].found()
    bench_sources += files(peer['source'])
    bench_dependencies += declare_dependency(dependencies: peer['library'], compile_args: '-D' + peer['macro'])
    bench_peers += name
  else
    message(name + ' was not found, so bench leaves that peer out.')
  endif
endforeach

bench = executable(
  'bench',
  bench_sources,
  fs.copyfile(kernels_dir / 'bench.cl'),
  fs.copyfile(kernels_dir / 'word_count.cl'),
  dependencies: bench_dependencies,
)
