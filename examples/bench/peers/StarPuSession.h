#pragma once

#include "Harness.h"
#include "peers/OpenCl.h"

#include <starpu.h>

#include <initializer_list>
#include <memory>
#include <span>
#include <system_error>
#include <vector>

/// What StarPU's contenders share.
namespace bench::starpu_peer {

inline void require(int result, const char* call) {
    if (result != 0) throw std::system_error(-result, std::generic_category(), call);
}

/// StarPU from its start to its shutdown, paused. There is one at a time in a process.
class Session {
public:
    /// Throws `std::errc::no_such_device` if it finds no worker. A null `policy` is StarPU's default scheduler.
    Session(unsigned cpu_workers, unsigned devices, const char* policy = nullptr);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// Null if StarPU cannot use that device.
    static std::unique_ptr<Session> with_device(unsigned cpu_workers, const ceria::DeviceInfo& info,
                                                const char* policy = nullptr);

    // For a session that has a device.

    [[nodiscard]] int device_worker() const { return device_worker_; }
    [[nodiscard]] cl::Device device() const;
    [[nodiscard]] cl::Context context() const;
    [[nodiscard]] cl_command_queue queue() const;

private:
    int device_worker_ = -1;
};

/// Registered arrays. It is made and destroyed while StarPU is paused.
class Handles {
public:
    Handles() = default;
    Handles(const Handles&) = delete;
    Handles& operator=(const Handles&) = delete;
    ~Handles() {
        starpu_resume();
        for (starpu_data_handle_t handle : handles_) starpu_data_unregister(handle);
        starpu_pause();
    }

    template <class T>
    void add(std::span<T> array) {
        starpu_vector_data_register(&handles_.emplace_back(), STARPU_MAIN_RAM,
                                    reinterpret_cast<std::uintptr_t>(array.data()),
                                    static_cast<std::uint32_t>(array.size()), sizeof(T));
    }

    starpu_data_handle_t operator[](std::size_t index) const { return handles_[index]; }

    /// Tells StarPU that the host has new contents for every array, which makes the device's copies stale.
    void rewritten() const {
        for (starpu_data_handle_t handle : handles_) {
            require(starpu_data_acquire(handle, STARPU_W), "starpu_data_acquire");
            starpu_data_release(handle);
        }
    }

private:
    std::vector<starpu_data_handle_t> handles_;
};

/// A task's own data: an object that all share, and this task's number.
struct Payload {
    void* shared;
    std::size_t index;
};

inline starpu_codelet make_codelet(std::initializer_list<starpu_data_access_mode> modes) {
    starpu_codelet codelet;
    starpu_codelet_init(&codelet);
    for (const starpu_data_access_mode mode : modes) codelet.modes[codelet.nbuffers++] = mode;
    return codelet;
}

/// The arrays and payloads of one contender's tasks.
struct Work {
    Handles handles;
    std::vector<Payload> payloads;

    Work(void* shared, std::size_t tasks) : payloads(tasks) {
        for (std::size_t index = 0; index < tasks; ++index) payloads[index] = {shared, index};
    }

    /// Fills a task in directly, which costs less than `starpu_task_insert` and its packed arguments.
    starpu_task* task(starpu_codelet& codelet, std::size_t index, std::initializer_list<std::size_t> arrays) {
        starpu_task* const task = starpu_task_create();
        task->cl = &codelet;
        task->cl_arg = &payloads[index];
        std::size_t count = 0;
        for (const std::size_t array : arrays) task->handles[count++] = handles[array];
        return task;
    }
};

inline void submit(starpu_task* task) {
    require(starpu_task_submit(task), "starpu_task_submit");
}

inline void wait_for_all() {
    require(starpu_task_wait_for_all(), "starpu_task_wait_for_all");
}

inline Contender contender(Problem& problem, const std::shared_ptr<Work>& work, std::function<void()> run) {
    const auto wake = [work] {
        starpu_resume();
        work->handles.rewritten();
    };
    return {"StarPU", &problem, static_cast<double>(work->payloads.size()), std::move(run), wake, starpu_pause};
}

/// Has an array copied to the host as soon as the tasks submitted so far have written it.
inline void start_fetch(starpu_data_handle_t handle) {
    const auto release = [](void* acquired) { starpu_data_release(static_cast<starpu_data_handle_t>(acquired)); };
    require(starpu_data_acquire_cb(handle, STARPU_R, release, handle), "starpu_data_acquire_cb");
}

inline void fetch(starpu_data_handle_t handle) {
    require(starpu_data_acquire(handle, STARPU_R), "starpu_data_acquire");
    starpu_data_release(handle);
}

inline starpu_vector_interface& array_of(void* buffer) {
    return *static_cast<starpu_vector_interface*>(buffer);
}

template <class T>
std::span<T> on_host(void* buffer) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU holds addresses as integers
    return {reinterpret_cast<T*>(array_of(buffer).ptr), array_of(buffer).nx};
}

} // namespace bench::starpu_peer
