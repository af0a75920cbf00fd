// Tests <ceria/ceria_c.h> from C99.

#include <ceria/ceria_c.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) check(condition, #condition, __LINE__)
#define SUCCEEDS(call) CHECK((call) == CERIA_OK)
#define FAILS(call, status, cause) CHECK((call) == (status) && strstr(ceria_message(), cause) != NULL)

static void check(int holds, const char* condition, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe latest message: %s\n", line, condition, ceria_message());
    exit(1);
}

enum Command { Saxpy, Count, Move, Fill, Fail, Destroy, Broken };

typedef struct Point {
    float x, y, z;
} Point;

static const char* const source =
    "typedef struct { float x, y, z; } Point;\n"
    "kernel void saxpy(float a, global const float* x, global float* y) {\n"
    "    y[get_global_id(0)] += a * x[get_global_id(0)];\n"
    "}\n"
    "kernel void count(int i, global int* sum, global int* least, global int* most, local int* own, global int* room) "
    "{\n"
    "    *own = *room = i;\n"
    "    *sum += *own, *least = min(*least, *room), *most = max(*most, -i);\n"
    "}\n"
    "kernel void move(Point by, ulong ld, global Point* points) { points[get_global_id(0) * ld].z += by.z; }\n";

static const ceria_options four_on_device = {.dimensions = 1, .global = {4}, .where = CERIA_GPU_ANY};

static const char* saxpy(const ceria_view* arguments, void* calls) {
    const float a = *(const float*)arguments[0].data;
    for (size_t i = 0; i < arguments[2].cols; ++i)
        ((float*)arguments[2].data)[i] += a * ((const float*)arguments[1].data)[i];
    ++*(int*)calls;
    return NULL;
}

static const char* fill(const ceria_view* arguments, void* context) {
    (void)context;
    for (size_t i = 0; i < arguments->rows * arguments->cols; ++i)
        ((int32_t*)arguments->data)[i / arguments->cols * arguments->ld + i % arguments->cols] = 1;
    return NULL;
}

static const char* fail(const ceria_view* arguments, void* context) {
    (void)arguments, (void)context;
    return "the disk is full";
}

static const char* destroy(const ceria_view* arguments, void* manager) {
    (void)arguments;
    return ceria_manager_destroy(manager) == CERIA_USAGE_ERROR ? NULL : "a task has destroyed its manager";
}

static int saxpy_calls;

static ceria_manager* start(void) {
    const ceria_config config = {.cpu_workers = 2};
    const ceria_parameter of_saxpy[] = {
        {CERIA_VALUE, CERIA_FLOAT, 0}, {CERIA_IN, CERIA_FLOAT, 0}, {CERIA_INOUT, CERIA_FLOAT, 0}};
    const ceria_parameter of_fill = {CERIA_INOUT, CERIA_INT32, 1};
    ceria_manager* manager;
    SUCCEEDS(ceria_manager_create(&config, &manager));
    SUCCEEDS(ceria_register_source(manager, Saxpy, source, "saxpy", NULL));
    SUCCEEDS(ceria_register_source(manager, Count, source, "count", NULL));
    SUCCEEDS(ceria_register_source(manager, Move, source, "move", NULL));
    SUCCEEDS(ceria_register_function(manager, Saxpy, saxpy, &saxpy_calls, of_saxpy, COUNT(of_saxpy)));
    SUCCEEDS(ceria_register_function(manager, Fill, fill, NULL, &of_fill, 1));
    SUCCEEDS(ceria_register_function(manager, Fail, fail, NULL, &of_fill, 1));
    SUCCEEDS(ceria_register_function(manager, Destroy, destroy, manager, NULL, 0));
    return manager;
}

static void a_kernel_and_its_function_take_turns_on_one_array(ceria_manager* manager) {
    const float x[] = {1, 2, 3, 4};
    float y[4] = {0};
    const int32_t a = 3;
    const ceria_argument arguments[] = {ceria_value(CERIA_INT32, &a), ceria_in(CERIA_FLOAT, x, 4),
                                        ceria_inout(CERIA_FLOAT, y, 4)};
    const ceria_options on_cpu = {.where = CERIA_CPU, .worker = 1};
    ceria_task* last;
    int is_done = 0;
    SUCCEEDS(ceria_spawn(manager, Saxpy, arguments, 3, &four_on_device, NULL));
    SUCCEEDS(ceria_spawn(manager, Saxpy, arguments, 3, &on_cpu, NULL));
    SUCCEEDS(ceria_spawn(manager, Saxpy, arguments, 3, &four_on_device, &last));
    SUCCEEDS(ceria_wait(last));
    SUCCEEDS(ceria_done(last, &is_done));
    CHECK(is_done && saxpy_calls == 1 && y[0] == 9 && y[3] == 36);
    ceria_task_release(last);
}

static void buffers_are_written_sliced_and_read(ceria_manager* manager) {
    const float x[] = {1, 2, 3, 4};
    float own[4] = {0};
    float seen[6];
    const float a = 2;
    ceria_buffer *allocated, *adopted;
    SUCCEEDS(ceria_buffer_allocate(manager, CERIA_FLOAT, 6, &allocated));
    SUCCEEDS(ceria_buffer_adopt(manager, CERIA_FLOAT, own, 4, &adopted));
    SUCCEEDS(ceria_buffer_write(adopted, 0, 4, x));
    ceria_argument arguments[] = {ceria_value(CERIA_FLOAT, &a), ceria_slice(CERIA_IN, adopted, 0, 4),
                                  ceria_slice(CERIA_COMMUTE, allocated, 2, 4)};
    SUCCEEDS(ceria_spawn(manager, Saxpy, arguments, 3, &four_on_device, NULL));
    SUCCEEDS(ceria_buffer_read(allocated, 0, 6, seen));
    CHECK(seen[1] == 0 && seen[2] == 2 && seen[5] == 8);

    arguments[1] = ceria_slice(CERIA_IN, allocated, 2, 4);
    arguments[2] = ceria_slice(CERIA_INOUT, adopted, 0, 4);
    SUCCEEDS(ceria_spawn(manager, Saxpy, arguments, 3, &four_on_device, NULL));
    FAILS(ceria_buffer_read(allocated, 4, 3, seen), CERIA_USAGE_ERROR, "leaves a Buffer of 6");
    FAILS(ceria_buffer_read(allocated, 0, 1, NULL), CERIA_USAGE_ERROR, "`to`");
    ceria_buffer_release(allocated);
    ceria_buffer_release(adopted);
    CHECK(own[3] == 20);
}

static void reductions_fold_with_their_identities(ceria_manager* manager) {
    const ceria_options one = {.dimensions = 1, .global = {1}, .local = {1}};
    int32_t sum = 100, least = 100, most = -100;
    for (int32_t i = 5; i < 15; ++i) {
        const ceria_argument arguments[] = {ceria_value(CERIA_INT32, &i),
                                            ceria_array(CERIA_REDUCE_SUM, CERIA_INT32, &sum, 1),
                                            ceria_array(CERIA_REDUCE_MIN, CERIA_INT32, &least, 1),
                                            ceria_array(CERIA_REDUCE_MAX, CERIA_INT32, &most, 1),
                                            ceria_array(CERIA_LOCAL, CERIA_INT32, NULL, 1),
                                            ceria_array(CERIA_SCRATCH, CERIA_INT32, NULL, 1)};
        SUCCEEDS(ceria_spawn(manager, Count, arguments, COUNT(arguments), &one, NULL));
    }
    SUCCEEDS(ceria_wait_all(manager));
    CHECK(sum == 195 && least == 5 && most == -5);
}

static void tiles_and_structs_reach_kernels_and_functions(ceria_manager* manager) {
    Point points[4 * 3] = {{0, 0, 0}};
    int32_t matrix[3 * 4] = {0};
    const int32_t filled[] = {0, 0, 0, 0, 0, 1, 1, 0, 0, 1, 1, 0};
    const Point by = {0, 0, 7};
    const uint64_t ld = 3;
    const ceria_argument column = ceria_tile(ceria_inout(CERIA_STRUCT(Point), points, 12), ld, 0, 1, 4, 1);
    const ceria_argument arguments[] = {ceria_value(CERIA_STRUCT(Point), &by), ceria_value(CERIA_UINT64, &ld),
                                        ceria_pitched(column)};
    const ceria_argument corner = ceria_tile(ceria_overwrite(CERIA_INT32, matrix, 12), 4, 1, 1, 2, 2);
    SUCCEEDS(ceria_spawn(manager, Move, arguments, 3, &four_on_device, NULL));
    SUCCEEDS(ceria_spawn(manager, Fill, &corner, 1, NULL, NULL));
    SUCCEEDS(ceria_wait_all(manager));
    for (int i = 0; i < 12; ++i) CHECK(points[i].z == (i % 3 == 1 ? 7 : 0) && matrix[i] == filled[i]);
}

static void failures_have_their_status_and_skip_what_waits(ceria_manager* manager) {
    int32_t first = 0, second = 0;
    const ceria_argument on_first = ceria_inout(CERIA_INT32, &first, 1),
                         on_second = ceria_inout(CERIA_INT32, &second, 1);
    ceria_task *failing, *skipped;
    SUCCEEDS(ceria_spawn(manager, Fail, &on_first, 1, NULL, &failing));
    const ceria_options after = {.name = "later", .wait_for = &failing, .wait_count = 1};
    SUCCEEDS(ceria_spawn(manager, Fill, &on_second, 1, &after, &skipped));
    FAILS(ceria_wait(skipped), CERIA_SKIPPED, "task \"later\" (interface_test.c:");
    FAILS(ceria_wait_all(manager), CERIA_FUNCTION_ERROR, "the disk is full");
    SUCCEEDS(ceria_cancel(skipped));
    CHECK(second == 0);
    ceria_task_release(failing);
    ceria_task_release(skipped);

    FAILS(ceria_register_file(manager, Broken, "absent.cl", "f", NULL), CERIA_BUILD_ERROR, "absent.cl");
    FAILS(ceria_spawn(manager, Fill, &on_first, 1, &four_on_device, &failing), CERIA_NO_WORKER, "no kernel");
    CHECK(failing == NULL);
    SUCCEEDS(ceria_spawn(manager, Destroy, NULL, 0, NULL, NULL));
    SUCCEEDS(ceria_wait_all(manager));
}

static ceria_status fill_one(ceria_manager* manager, ceria_argument argument, ceria_options options) {
    return ceria_spawn(manager, Fill, &argument, 1, &options, NULL);
}

static void bad_arguments_and_options_are_refused(ceria_manager* manager) {
    int32_t x[4];
    ceria_task* const none = NULL;
    const ceria_argument good = ceria_inout(CERIA_INT32, x, 4);
    const ceria_options plain = {0};
    FAILS(fill_one(manager, ceria_inout(CERIA_FLOAT, x, 4), plain), CERIA_ARGUMENT_ERROR, "a range of 4 float");
    FAILS(fill_one(manager, ceria_in(CERIA_INT32, x, 4), plain), CERIA_ARGUMENT_ERROR, "could write an input");
    FAILS(fill_one(manager, ceria_inout(CERIA_INT32, NULL, 4), plain), CERIA_ARGUMENT_ERROR, "null pointer");
    FAILS(fill_one(manager, ceria_inout(CERIA_INT32, x, (size_t)-1), plain), CERIA_ARGUMENT_ERROR,
          "more than any memory");
    FAILS(fill_one(manager, ceria_inout(0, x, 4), plain), CERIA_USAGE_ERROR, "argument 1: 0 is no ceria_type");
    FAILS(fill_one(manager, ceria_array(99, CERIA_INT32, x, 4), plain), CERIA_USAGE_ERROR, "99 is no ceria_mode");
    FAILS(fill_one(manager, ceria_value(CERIA_INT32, NULL), plain), CERIA_USAGE_ERROR, "not null");
    FAILS(fill_one(manager, ceria_slice(CERIA_IN, NULL, 0, 0), plain), CERIA_USAGE_ERROR, "`buffer`");
    FAILS(fill_one(manager, ceria_tile(good, 2, 1, 0, 2, 2), plain), CERIA_USAGE_ERROR, "leaves a matrix");
    FAILS(fill_one(manager, ceria_pitched(good), plain), CERIA_USAGE_ERROR, "only a tile");
    FAILS(fill_one(manager, good, (ceria_options){.dimensions = 4}), CERIA_USAGE_ERROR, "is 4");
    FAILS(fill_one(manager, good, (ceria_options){.global = {4}}), CERIA_USAGE_ERROR, "is 0");
    FAILS(fill_one(manager, good, (ceria_options){.dimensions = 1, .global = {(size_t)-4}}), CERIA_ARGUMENT_ERROR,
          "negative");
    FAILS(fill_one(manager, good, (ceria_options){.where = 9}), CERIA_USAGE_ERROR, "9 is no ceria_where");
    FAILS(fill_one(manager, good, (ceria_options){.wait_for = &none, .wait_count = 1}), CERIA_USAGE_ERROR,
          "wait_for[i]");
    FAILS(ceria_spawn(manager, Fill, NULL, 0, NULL, NULL), CERIA_ARGUMENT_ERROR, "takes 1");
    FAILS(ceria_spawn(manager, Fill, NULL, 1, NULL, NULL), CERIA_USAGE_ERROR, "`arguments`");
    FAILS(ceria_spawn(manager, Fill, &good, (size_t)-1, NULL, NULL), CERIA_USAGE_ERROR, "a count of -1");
}

static void null_handles_and_bad_counts_are_errors(ceria_manager* manager) {
    const ceria_config too_many = {.cpu_workers = 100000};
    ceria_manager* other;
    ceria_buffer* buffer;
    int flag;
    FAILS(ceria_manager_create(NULL, NULL), CERIA_USAGE_ERROR, "`manager`");
    FAILS(ceria_manager_create(&too_many, &other), CERIA_USAGE_ERROR, "cpu_workers");
    FAILS(ceria_register_file(NULL, Broken, "f.cl", "f", NULL), CERIA_USAGE_ERROR, "`manager`");
    FAILS(ceria_register_source(manager, Broken, NULL, "f", NULL), CERIA_USAGE_ERROR, "`text`");
    FAILS(ceria_register_function(manager, Broken, NULL, NULL, NULL, 0), CERIA_USAGE_ERROR, "`function`");
    FAILS(ceria_spawn(NULL, Fill, NULL, 0, NULL, NULL), CERIA_USAGE_ERROR, "`manager`");
    FAILS(ceria_wait(NULL), CERIA_USAGE_ERROR, "`task`");
    FAILS(ceria_done(NULL, &flag), CERIA_USAGE_ERROR, "`task`");
    FAILS(ceria_cancel(NULL), CERIA_USAGE_ERROR, "`task`");
    FAILS(ceria_wait_all(NULL), CERIA_USAGE_ERROR, "`manager`");
    FAILS(ceria_buffer_write(NULL, 0, 1, &flag), CERIA_USAGE_ERROR, "`buffer`");
    FAILS(ceria_buffer_allocate(manager, CERIA_FLOAT, (size_t)-1, &buffer), CERIA_OUT_OF_MEMORY, "no room");
    FAILS(ceria_buffer_adopt(manager, CERIA_FLOAT, &flag, (size_t)-1, &buffer), CERIA_USAGE_ERROR, "a count of -1");
    FAILS(ceria_buffer_adopt(manager, CERIA_FLOAT, NULL, 1, &buffer), CERIA_USAGE_ERROR, "adopt");
    CHECK(other == NULL && buffer == NULL);
    ceria_task_release(NULL);
    ceria_buffer_release(NULL);
    SUCCEEDS(ceria_manager_destroy(NULL));
}

static void the_managers_end_reports_an_unseen_error(ceria_manager* manager) {
    int32_t x;
    const ceria_argument argument = ceria_overwrite(CERIA_INT32, &x, 1);
    SUCCEEDS(ceria_spawn(manager, Fail, &argument, 1, NULL, NULL));
    FAILS(ceria_manager_destroy(manager), CERIA_FUNCTION_ERROR, "the disk is full");
}

int main(void) {
    ceria_manager* const manager = start();
    a_kernel_and_its_function_take_turns_on_one_array(manager);
    buffers_are_written_sliced_and_read(manager);
    reductions_fold_with_their_identities(manager);
    tiles_and_structs_reach_kernels_and_functions(manager);
    failures_have_their_status_and_skip_what_waits(manager);
    bad_arguments_and_options_are_refused(manager);
    null_handles_and_bad_counts_are_errors(manager);
    the_managers_end_reports_an_unseen_error(manager);
    return 0;
}
