# Each example copies the kernels that it uses beside its executable, where the library looks for them.
kernels_dir = meson.current_source_dir()
