// The C twin of twice: doubles an array twice on a device, into a second array and then in place.

#include <ceria/ceria_c.h>

#include <stdio.h>

enum Command { Twice, TwiceInPlace };
enum { size = 8 };

static ceria_status register_kernels(ceria_manager* manager, const char* file) {
    const ceria_status status = ceria_register_file(manager, Twice, file, "twice", NULL);
    return status != CERIA_OK ? status : ceria_register_file(manager, TwiceInPlace, file, "twice_in_place", NULL);
}

static ceria_status double_twice(ceria_manager* manager, const int32_t* x, int32_t* y) {
    static const int64_t params[] = {size};
    const ceria_options options = {.dimensions = 1, .global = {size}, .where = CERIA_GPU_ANY};
    const ceria_argument first[] = {ceria_in(CERIA_INT64, params, 1), ceria_in(CERIA_INT32, x, size),
                                    ceria_overwrite(CERIA_INT32, y, size)};
    // This task reads y, so it follows the first.
    const ceria_argument second[] = {ceria_in(CERIA_INT64, params, 1), ceria_inout(CERIA_INT32, y, size)};

    ceria_status status = register_kernels(manager, "twice.cl");
    if (status == CERIA_OK) status = register_kernels(manager, "twice.cu"); // A card that runs both takes this one.
    if (status == CERIA_OK) status = ceria_spawn(manager, Twice, first, 3, &options, NULL);
    if (status == CERIA_OK) status = ceria_spawn(manager, TwiceInPlace, second, 2, &options, NULL);
    return status == CERIA_OK ? ceria_wait_all(manager) : status;
}

int main(void) {
    const int32_t x[size] = {1, 2, 3, 4, 5, 6, 7, 8};
    int32_t y[size];

    ceria_manager* manager;
    ceria_status status = ceria_manager_create(NULL, &manager);
    if (status == CERIA_OK) status = double_twice(manager, x, y);
    if (status != CERIA_OK) fprintf(stderr, "twice_c: %s\n", ceria_message());
    ceria_manager_destroy(manager);
    if (status != CERIA_OK) return 1;

    for (int i = 0; i < size; ++i) printf("%d -> %d\n", x[i], y[i]);
    if (fflush(stdout) == 0) return 0;
    perror("twice_c: standard output");
    return 1;
}
