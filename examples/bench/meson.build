installed = {'install': true, 'install_dir': examples_dir / 'bench'}

bench_sources = files(
  'Crew.cc',
  'Harness.cc',
  'Process.cc',
  'Report.cc',
  'Row.cc',
  'main.cc',
  'peers/CeriaNesting.cc',
  'peers/CeriaOnCpu.cc',
  'peers/CeriaOnDevice.cc',
  'peers/CeriaOnJobs.cc',
  'peers/CeriaServer.cc',
  'peers/Cerium.cc',
  'peers/OpenCl.cc',
  'peers/OpenClJobs.cc',
  'peers/Server.cc',
  'peers/ThreeQueues.cc',
  'peers/Ways.cc',
  'problems/Arrays.cc',
  'problems/Gradients.cc',
  'problems/Graphs.cc',
  'problems/Hashes.cc',
  'problems/JobGraphs.cc',
  'problems/Jobs.cc',
  'problems/MergeSort.cc',
  'problems/Requests.cc',
  'problems/Slices.cc',
  'problems/Text.cc',
  'workloads/Alignment.cc',
  'workloads/Budget.cc',
  'workloads/Children.cc',
  'workloads/Cpu.cc',
  'workloads/Cuda.cc',
  'workloads/Fft.cc',
  'workloads/Floods.cc',
  'workloads/Halos.cc',
  'workloads/Heat.cc',
  'workloads/Idle.cc',
  'workloads/Images.cc',
  'workloads/Launches.cc',
  'workloads/LentBlocks.cc',
  'workloads/Particles.cc',
  'workloads/Placement.cc',
  'workloads/Scale.cc',
  'workloads/Serving.cc',
  'workloads/Solver.cc',
  'workloads/Sort.cc',
  'workloads/Streams.cc',
  'workloads/Uniform.cc',
  'workloads/Wc.cc',
  'workloads/Words.cc',
)
bench_dependencies = [word_count_chunks, bitonic_sort_tasks, fft_filter_tasks, heat_tasks, conjugate_gradient_tasks]
bench_dependencies += [cli11, json, opencl]
bench_peers = []
bench_optional = [] # The workloads that are built only where their example is.

openmp = dependency('openmp', required: false)
starpu = dependency('starpu-1.3', 'starpu-1.4', required: false, include_type: 'system')
tbb = dependency('tbb', version: '>=2021', required: false, include_type: 'system')
# Version 4 has task groups. It is only headers.
taskflow = cpp.has_header('taskflow/core/task_group.hpp') ? threads : dependency('', required: false)

foreach name, peer : {
  'OpenMP': {'library': openmp, 'sources': ['peers/OpenMp.cc'], 'macro': 'BENCH_OPENMP'},
  'StarPU': {'library': starpu, 'sources': ['peers/StarPu.cc', 'peers/StarPuSession.cc'], 'macro': 'BENCH_STARPU'},
  'oneTBB': {'library': tbb, 'sources': ['peers/OneTbb.cc', 'peers/OneTbbNesting.cc'], 'macro': 'BENCH_TBB'},
  'Taskflow': {'library': taskflow, 'sources': ['peers/Taskflow.cc'], 'macro': 'BENCH_TASKFLOW'},
}
  if peer['library'].found()
    bench_sources += files(peer['sources'])
    bench_dependencies += declare_dependency(dependencies: peer['library'], compile_args: '-D' + peer['macro'])
    bench_peers += name
  else
    message(name + ' was not found, so bench leaves that peer out.')
  endif
endforeach

bench_helpers = [word_count] # The workload wc runs it.
bench_helpers += fs.copyfile(kernels_dir / 'conjugate_gradient.cu', kwargs: installed)
bench_cuda_sources = files(
  'cuda/Card.cc',
  'cuda/Frames.cc',
  'cuda/Images.cc',
  'cuda/Irregular.cc',
  'cuda/Launches.cc',
  'cuda/RawJobs.cc',
  'cuda/Serving.cc',
  'cuda/Solver.cc',
)
bench_cuda_dependencies = [ceria_dep, fmt, cuda_headers, cuda_libraries]
if is_variable('pi_tasks')
  bench_sources += [files('workloads/Pi.cc'), fs.copyfile(kernels_dir / 'pi.cl', kwargs: installed)]
  bench_helpers += custom_target(kwargs: random123_copy + installed)
  bench_dependencies += declare_dependency(dependencies: pi_tasks, compile_args: '-DBENCH_PI')
  bench_optional += 'pi'
endif
if is_variable('cholesky_tasks')
  bench_sources += files('workloads/Cholesky.cc')
  if starpu.found()
    bench_sources += files('peers/StarPuCholesky.cc')
  endif
  bench_dependencies += declare_dependency(dependencies: cholesky_tasks, compile_args: '-DBENCH_CHOLESKY')
  bench_optional += ['cholesky', 'cholesky-large']
  bench_cuda_sources += files('cuda/Cholesky.cc')
  bench_cuda_dependencies += [cholesky_tasks, cholesky_cuda]
endif
if has_cuda_libraries
  bench_cuda_kernels = []
  foreach file : ['bench.cu', 'bench_groups.cl', 'bench_groups.cu', 'bench_images.cu', 'bench_serving.cu',
                  'bench_words.cl', 'bench_words.cu']
    bench_cuda_kernels += fs.copyfile(kernels_dir / file, kwargs: installed)
  endforeach
  bench_helpers += shared_module(
    'cuda_workloads',
    bench_cuda_sources,
    link_depends: bench_cuda_kernels,
    name_prefix: '',
    include_directories: '..',
    dependencies: bench_cuda_dependencies,
    install_rpath: cuda_examples_rpath,
    kwargs: installed,
  )

  # CUDASTF is part of CCCL, but not of the toolkit's copy. Name the folder that holds `cccl` in `cpp_args`.
  stf_folder = ''
  foreach flag : get_option('cpp_args')
    folder = flag.startswith('-I') ? flag.substring(2) : flag.split('-isystem')[-1]
    foreach place : fs.is_absolute(folder) ? [folder, folder / 'cccl'] : []
      stf_folder = fs.is_file(place / 'cuda/experimental/stf.cuh') ? place : stf_folder
    endforeach
  endforeach
  stub_dirs = []
  foreach folder : cuda_library_dirs
    stub_dirs += folder / 'stubs'
  endforeach
  cuda_driver = cpp.find_library('cuda', dirs: stub_dirs, required: false)
  if stf_folder != '' and cuda_driver.found()
    stf_flags = ['-std=c++20', '-O3', '-DNDEBUG', '--expt-relaxed-constexpr', '--extended-lambda', '-Xcompiler=-fPIC']
    bench_helpers += shared_module(
      'cudastf_peer',
      custom_target(
        input: 'cuda/Stf.cu',
        output: 'Stf.o',
        depfile: 'Stf.d',
        command: [nvcc, stf_flags, '-I' + stf_folder, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
      ),
      name_prefix: '',
      link_language: 'cpp',
      dependencies: [cuda_libraries, cuda_driver],
      install_rpath: cuda_examples_rpath,
      kwargs: installed,
    )
  else
    message('CUDASTF was not found, so bench leaves that peer out.')
  endif
endif

bench_kernels = fs.copyfile(kernels_dir / 'bench.cl', kwargs: installed)
bench = executable(
  'bench',
  bench_sources,
  bench_kernels,
  fs.copyfile(kernels_dir / 'bench_images.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'bench_science.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'bench_serving.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'bitonic_sort.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'conjugate_gradient.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'fft_filter.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'heat.cl', kwargs: installed),
  fs.copyfile(kernels_dir / 'word_count.cl', kwargs: installed),
  dependencies: bench_dependencies,
  link_depends: bench_helpers,
  export_dynamic: true, # The module calls the harness.
  install_rpath: examples_rpath,
  kwargs: installed,
)

# For tools/instructions.
uniform_alone = executable(
  'uniform_alone',
  'Process.cc',
  'UniformAlone.cc',
  'peers/CeriaOnDevice.cc',
  'problems/Arrays.cc',
  'problems/Slices.cc',
  bench_kernels,
  dependencies: [ceria_dep, fmt],
  build_by_default: false,
)
