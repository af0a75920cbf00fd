#include "from_c.h"

const char* const add_source = "kernel void add(float a, global float* y) { y[get_global_id(0)] += a; }";

static const char* add(const ceria_view* arguments, void* context) {
    const float a = *(const float*)arguments[0].data;
    float* const y = arguments[1].data;
    (void)context;
    for (size_t i = 0; i < arguments[1].cols; ++i) y[i] += a;
    return NULL;
}

ceria_status register_from_c(ceria_manager* manager) {
    const ceria_parameter parameters[] = {{CERIA_VALUE, CERIA_FLOAT, 0}, {CERIA_INOUT, CERIA_FLOAT, 0}};
    const ceria_status status = ceria_register_source(manager, Add, add_source, "add", NULL);
    return status != CERIA_OK ? status : ceria_register_function(manager, Add, add, NULL, parameters, 2);
}

ceria_status run_from_c(ceria_manager* manager, ceria_buffer* y, int where, size_t tasks) {
    const ceria_options options = {.dimensions = 1, .global = {slice_size}, .where = where};
    const float one = 1;
    for (size_t i = 0; i < tasks; ++i) {
        const ceria_argument arguments[] = {ceria_value(CERIA_FLOAT, &one),
                                            ceria_slice(CERIA_INOUT, y, i % slices * slice_size, slice_size)};
        const ceria_status status = ceria_spawn(manager, Add, arguments, 2, &options, NULL);
        if (status != CERIA_OK) return status;
    }
    return ceria_wait_all(manager);
}
