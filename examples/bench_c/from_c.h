// The half of the benchmark that is in C, and the workload that both halves run.

#ifndef FROM_C_H
#define FROM_C_H

#include <ceria/ceria_c.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Task `i` adds 1 to each float of slice `i % slices`.
enum { Add, slice_size = 64, slices = 1000 };
extern const char* const add_source;

ceria_status register_from_c(ceria_manager* manager);
/// Spawns the tasks on slices of `y`, and waits for them.
ceria_status run_from_c(ceria_manager* manager, ceria_buffer* y, int where, size_t tasks);

#ifdef __cplusplus
}
#endif

#endif
