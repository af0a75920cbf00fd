/// @file
/// Ceria for C99. Each call that can fail returns a `ceria_status`, and no exception leaves it. A null handle is an
/// error, except for the calls that release one. Any thread may make any call.

#ifndef CERIA_C_H
#define CERIA_C_H

#include <ceria/detail/Export.h>

// NOLINTBEGIN(modernize-*): it is C
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// How a call ended. Most errors stand for the C++ exception of that name.
typedef enum ceria_status {
    CERIA_OK,             ///< It did what it was asked to.
    CERIA_USAGE_ERROR,    ///< A call that the interface forbids, or a null handle. It had no effect.
    CERIA_ARGUMENT_ERROR, ///< A task's arguments or ND-range do not suit its function or kernel.
    CERIA_BUILD_ERROR,    ///< A kernel file is missing, does not compile, or lacks the kernel.
    CERIA_DEVICE_ERROR,   ///< A driver reported a fault.
    CERIA_NO_WORKER,      ///< None of the workers that a task may use can run it.
    CERIA_OUT_OF_MEMORY,  ///< The device or the process has no room.
    CERIA_TIMEOUT,        ///< A task ran for longer than its timeout.
    CERIA_CANCELLED,      ///< The program cancelled the task.
    CERIA_SKIPPED,        ///< A task did not run, because it depends on one that failed.
    CERIA_FUNCTION_ERROR, ///< A CPU function returned a message.
    CERIA_OTHER_ERROR     ///< Anything else.
} ceria_status;

/// The message of the calling thread's latest error, or "". It lasts until that thread's next error.
CERIA_API const char* ceria_message(void);

/// As `ceria::TaskManager`.
typedef struct ceria_manager ceria_manager;
/// A handle to a task that has been spawned. It may outlive its manager.
typedef struct ceria_task ceria_task;
/// A handle to elements that stay on the devices across waits. It may outlive its manager.
typedef struct ceria_buffer ceria_buffer;

/// The type of a value or of a range's elements: one of `ceria_number`, or `CERIA_STRUCT`.
typedef int64_t ceria_type;
/// The types of numbers.
enum ceria_number {
    CERIA_INT8 = 1, ///< `int8_t`, or `char`
    CERIA_UINT8,    ///< `uint8_t`
    CERIA_INT16,    ///< `int16_t`
    CERIA_UINT16,   ///< `uint16_t`, or a kernel's `half`
    CERIA_INT32,    ///< `int32_t`
    CERIA_UINT32,   ///< `uint32_t`
    CERIA_INT64,    ///< `int64_t`
    CERIA_UINT64,   ///< `uint64_t`
    CERIA_FLOAT,    ///< `float`
    CERIA_DOUBLE    ///< `double`
};
/// The `ceria_type` of a struct or vector `T`, which is checked by its size.
#define CERIA_STRUCT(T) (-(ceria_type)sizeof(T))

/// What a task does with an argument.
enum ceria_mode {
    CERIA_VALUE = 1,  ///< It is copied by `ceria_spawn`.
    CERIA_IN,         ///< The task reads it.
    CERIA_INOUT,      ///< The task may read and write it.
    CERIA_OVERWRITE,  ///< The task writes every byte, so nothing is uploaded.
    CERIA_COMMUTE,    ///< As `CERIA_INOUT`, but tasks in a row may change places.
    CERIA_REDUCE_SUM, ///< The task gets a private copy of zeros, which is added to the range.
    CERIA_REDUCE_MIN, ///< The same for the minimum. The copy starts with the largest value.
    CERIA_REDUCE_MAX, ///< The same for the maximum.
    CERIA_LOCAL,      ///< Memory for each work-group, with no initial value.
    CERIA_SCRATCH     ///< Memory for this task alone, with no initial value.
};

/// An argument of a task. The functions below make one, and `ceria_spawn` checks it.
typedef struct ceria_argument {
    int mode;                   ///< A `ceria_mode`.
    unsigned char is_of_buffer; ///< Whether `buffer` and `first` count, or `type` and `data`.
    unsigned char is_tile;      ///< Whether it is the rectangle `tile` of those elements.
    unsigned char is_pitched;   ///< Whether a kernel gets the tile's rows `ld` apart.
    ceria_type type;            ///< Of the elements.
    const void* data;           ///< The first element.
    const ceria_buffer* buffer; ///< The Buffer that has the elements.
    size_t first;               ///< The index of the first in it.
    size_t count;               ///< The number of elements.
    size_t tile[5];             ///< As `ceria_tile` takes them: `ld`, `row`, `col`, `rows` and `cols`.
} ceria_argument;

/// `count` elements in any mode. They are lent until the last task that names them has ended.
static inline ceria_argument ceria_array(int mode, ceria_type type, const void* data, size_t count) {
    const ceria_argument argument = {mode, 0, 0, 0, type, data, NULL, 0, count, {0, 0, 0, 0, 0}};
    return argument;
}
/// The value at `value`. A number is converted to its parameter's type, or refused where it does not fit.
static inline ceria_argument ceria_value(ceria_type type, const void* value) {
    return ceria_array(CERIA_VALUE, type, value, 1);
}
/// An array that the task reads.
static inline ceria_argument ceria_in(ceria_type type, const void* data, size_t count) {
    return ceria_array(CERIA_IN, type, data, count);
}
/// An array that the task may read and write.
static inline ceria_argument ceria_inout(ceria_type type, void* data, size_t count) {
    return ceria_array(CERIA_INOUT, type, data, count);
}
/// An array whose every byte the task writes.
static inline ceria_argument ceria_overwrite(ceria_type type, void* data, size_t count) {
    return ceria_array(CERIA_OVERWRITE, type, data, count);
}
/// `count` elements of a Buffer from `first` on, in any mode that names a range.
static inline ceria_argument ceria_slice(int mode, const ceria_buffer* buffer, size_t first, size_t count) {
    const ceria_argument argument = {mode, 1, 0, 0, 0, NULL, buffer, first, count, {0, 0, 0, 0, 0}};
    return argument;
}
/// The `rows` by `cols` elements from (`row`, `col`) of `matrix`, whose rows start `ld` elements apart.
static inline ceria_argument ceria_tile(ceria_argument matrix, size_t ld, size_t row, size_t col, size_t rows,
                                        size_t cols) {
    matrix.is_tile = 1;
    matrix.tile[0] = ld;
    matrix.tile[1] = row;
    matrix.tile[2] = col;
    matrix.tile[3] = rows;
    matrix.tile[4] = cols;
    return matrix;
}
/// The same tile, which a kernel gets as on the host, and not packed.
static inline ceria_argument ceria_pitched(ceria_argument tile) {
    tile.is_pitched = 1;
    return tile;
}

/// The workers that may run a task.
enum ceria_where {
    CERIA_ANY,     ///< The CPU worker or device that is expected to finish it first.
    CERIA_CPU_ANY, ///< Any CPU worker.
    CERIA_GPU_ANY, ///< Any device.
    CERIA_IO_ANY,  ///< A thread that may block.
    CERIA_CPU,     ///< The CPU worker `ceria_options::worker`.
    CERIA_GPU      ///< The device `ceria_options::worker`.
};

/// How a task runs. Zero is each field's default.
typedef struct ceria_options {
    unsigned dimensions;         ///< Of the ND-range, up to 3. A kernel needs one.
    size_t global[3];            ///< The work items in each dimension.
    size_t local[3];             ///< The size of a work-group. With zeros, Ceria chooses.
    size_t offset[3];            ///< OpenCL's global offset.
    int where;                   ///< A `ceria_where`.
    int32_t worker;              ///< For `CERIA_CPU` and `CERIA_GPU`.
    int priority;                ///< Among ready tasks, a higher one goes first.
    double timeout;              ///< In seconds from the task's start.
    const char* name;            ///< For errors and traces.
    ceria_task* const* wait_for; ///< Tasks that this one follows. If one fails, this one is skipped.
    size_t wait_count;           ///< How many those are.
} ceria_options;

/// A manager's settings. A field of zero, and each setting that is not here, follows its `CERIA_` variable.
typedef struct ceria_config {
    unsigned cpu_workers;   ///< As in `ceria::Config`.
    const char* devices;    ///< As in `ceria::Config`.
    uint64_t device_memory; ///< As in `ceria::Config`.
    const char* trace;      ///< As in `ceria::Config`.
} ceria_config;

/// Starts a manager. `config` may be null.
CERIA_API ceria_status ceria_manager_create(const ceria_config* config, ceria_manager** manager);
/// Waits for every task, frees the manager, and returns what `ceria_wait_all` would. No other thread may be using it.
/// Inside one of its tasks it is a `CERIA_USAGE_ERROR`, and frees nothing.
CERIA_API ceria_status ceria_manager_destroy(ceria_manager* manager);

/// Registers a command's kernel, as `TaskManager::gpu_register_task` does. `options` may be null.
CERIA_API ceria_status ceria_register_file(ceria_manager* manager, int64_t command, const char* file,
                                           const char* kernel, const char* options);
/// The same, from text.
CERIA_API ceria_status ceria_register_source(ceria_manager* manager, int64_t command, const char* text,
                                             const char* kernel, const char* options);

/// A parameter of a CPU function. Each task's arguments are checked against these.
typedef struct ceria_parameter {
    int mode;        ///< `CERIA_VALUE`, `CERIA_IN` for a range that it only reads, or `CERIA_INOUT` for any other.
    ceria_type type; ///< Of the value or the elements.
    int takes_tiles; ///< Whether the function heeds `ceria_view::ld`.
} ceria_parameter;

/// An argument as a CPU function gets it, for that call only. A value or an array is one row.
typedef struct ceria_view {
    void* data;  ///< The first element, of the parameter's type.
    size_t rows; ///< The number of rows.
    size_t cols; ///< The elements in a row.
    size_t ld;   ///< The elements from one row's start to the next.
} ceria_view;

/// A CPU function, with a view for each parameter. It returns null, or else a message, which fails its task.
typedef const char* (*ceria_function)(const ceria_view* arguments, void* context);

/// Registers a command's CPU function, which several workers may call at once, each time with `context`.
CERIA_API ceria_status ceria_register_function(ceria_manager* manager, int64_t command, ceria_function function,
                                               void* context, const ceria_parameter* parameters, size_t count);

/// What `ceria_spawn` calls. `file` names the task in errors, and must last as long as the process.
CERIA_API ceria_status ceria_spawn_at(const char* file, int line, ceria_manager* manager, int64_t command,
                                      const ceria_argument* arguments, size_t count, const ceria_options* options,
                                      ceria_task** task);
/// `ceria_spawn(manager, command, arguments, count, options, task)` makes a task and spawns it. `options` may be null.
/// Unless `task` is null it gets a handle, or null after an error.
#define ceria_spawn(...) ceria_spawn_at(__FILE__, __LINE__, __VA_ARGS__)

/// Returns when the task has ended, with its error if it has one.
CERIA_API ceria_status ceria_wait(const ceria_task* task);
/// Sets `is_done` to whether the task has ended, in any way.
CERIA_API ceria_status ceria_done(const ceria_task* task, int* is_done);
/// Makes the task end with `CERIA_CANCELLED` unless it has started. It does not wait.
CERIA_API ceria_status ceria_cancel(const ceria_task* task);
/// Frees the handle. That neither cancels nor waits.
CERIA_API void ceria_task_release(ceria_task* task);
/// Waits for every task spawned so far, and returns the first cause among the errors that nobody has seen.
CERIA_API ceria_status ceria_wait_all(ceria_manager* manager);

/// Makes a Buffer of `count` elements whose bytes are all zero.
CERIA_API ceria_status ceria_buffer_allocate(ceria_manager* manager, ceria_type type, size_t count,
                                             ceria_buffer** buffer);
/// Makes a Buffer of the program's own array, as `TaskManager::adopt` does. The array must outlive the handle.
CERIA_API ceria_status ceria_buffer_adopt(ceria_manager* manager, ceria_type type, void* data, size_t count,
                                          ceria_buffer** buffer);
/// Waits for the earlier tasks that write those elements, and copies them to `to`.
CERIA_API ceria_status ceria_buffer_read(const ceria_buffer* buffer, size_t first, size_t count, void* to);
/// Waits for every earlier task on those elements, and copies `from` to them.
CERIA_API ceria_status ceria_buffer_write(ceria_buffer* buffer, size_t first, size_t count, const void* from);
/// Frees the handle. Tasks keep an allocated Buffer alive. For an adopted array it waits for them.
CERIA_API void ceria_buffer_release(ceria_buffer* buffer);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif
