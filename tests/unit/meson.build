scene = declare_dependency(
  link_with: static_library('scene', 'scene.c', dependencies: [model_node, check]),
  dependencies: model_node)

# With the CUDA toolkit at hand, `fit` is held against its occupancy calculator.
toolkit_include = ['-idirafter', '/usr/local/cuda/include']
cuda_occupancy = []
if cc.has_header('cuda_occupancy.h', args: toolkit_include)
  cuda_occupancy = declare_dependency(compile_args: toolkit_include + '-DHAVE_CUDA_OCCUPANCY')
endif

# One program for each test_NAME.c, with what it links against.
unit_tests = {
  'config': config,
  'gres': client_core,
  'launch': [client_core, cuda_occupancy],
  'roster': client_core,
  'machine': machine,
  'http': metrics,
  'metrics': metrics,
  'owner': monitor,
  'readings': monitor,
  'inventory': node,
  'proto': proto,
  'store': store,
  'worker': worker,
  'selection': model_node,
  'placement': model_node,
  'ledger': scene,
  'queue': scene,
  'lease_properties': model_node,
}

runner = static_library('runner', 'runner.c', include_directories: top, dependencies: check)
foreach name, dependencies : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c',
      link_with: runner, dependencies: [check, dependencies]),
    workdir: meson.project_source_root(), timeout: 120)
endforeach

subdir('nvml')
