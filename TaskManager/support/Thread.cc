#include "support/Thread.h"

#include "support/Bytes.h"
#include "support/MemoryReserve.h"
#include "support/Process.h"

#include <ceria/Error.h>

#include <algorithm>
#include <exception>
#include <memory>
#include <vector>

namespace ceria::detail {

namespace {

constexpr std::size_t least_stack = 8 * MiB;

struct Start {
    std::function<void()> work;
    Cores cores;
};

} // namespace

std::span<const std::byte> stack_of_this_thread() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
    void* lowest = nullptr;
    std::size_t size = 0;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    return {static_cast<const std::byte*>(lowest), size};
}

void* Thread::run(void* given) {
    stack_end_ = address_of(stack_of_this_thread().data());
    const std::unique_ptr<Start> start(static_cast<Start*>(given));
    // If the process has lost those cores meanwhile, the thread keeps the ones that it inherited.
    if (start->cores) sched_setaffinity(0, sizeof *start->cores, &*start->cores);
    const OnShortage shortage(OnShortage::persist);
    watch_this_thread_for_exit();
    start->work();
    return nullptr;
}

Thread::Thread(std::function<void()> work, const Cores& cores) {
    auto start = std::make_unique<Start>(Start{std::move(work), cores});
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    std::size_t stack = 0;
    pthread_attr_getstacksize(&attributes, &stack);
    pthread_attr_setstacksize(&attributes, std::max(stack, least_stack));
    is_joinable_ = pthread_create(&handle_, &attributes, run, start.get()) == 0;
    pthread_attr_destroy(&attributes);
    if (!is_joinable_)
        throw OutOfMemory("the process cannot start another thread: see its limits on threads and on memory");
    static_cast<void>(start.release());
}

void Thread::join() {
    if (std::exchange(is_joinable_, false)) pthread_join(handle_, nullptr);
}

void run_side_by_side(std::span<const std::function<void()>> jobs) {
    std::vector<std::exception_ptr> errors(jobs.size());
    std::vector<Thread> threads(jobs.size());
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        const auto run = [&job = jobs[i], &error = errors[i]] {
            try {
                const OnShortage shortage(OnShortage::fail);
                job();
            } catch (...) {
                error = std::current_exception();
            }
        };
        try {
            threads[i] = Thread(run);
        } catch (const OutOfMemory&) {
            run();
        }
    }
    threads.clear();
    for (const std::exception_ptr& error : errors) {
        if (error) std::rethrow_exception(error);
    }
}

} // namespace ceria::detail
