// Ceria in a process that forks or meets its limits. Each case runs in a child of its own. The sanitizers
// cannot follow most of them, so they have their own tag.

#include "Catch.h"
#include "ChildProcess.h"
#include "Gate.h"
#include "ScriptedDevice.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>

#include <atomic>
#include <fstream>
#include <functional>
#include <memory>
#include <new>
#include <thread>
#include <vector>

namespace host_process_test {

using namespace ceria;
using namespace ceria::test;

namespace {

constexpr const char* set_source = "kernel void set(global int* x) { x[0] = 7; }";

template <class E>
bool throws(const std::function<void()>& action) {
    try {
        action();
        return false;
    } catch (const E&) {
        return true;
    }
}

/// Lowers a limit for a scope.
class Limit {
public:
    Limit(int resource, rlim_t value) : resource_(resource) {
        getrlimit(resource, &old_);
        const rlimit lowered{value, old_.rlim_max};
        insist(setrlimit(resource, &lowered) == 0, "the limit can be set");
    }
    Limit(const Limit&) = delete;
    Limit& operator=(const Limit&) = delete;
    ~Limit() { setrlimit(resource_, &old_); }

private:
    int resource_;
    rlimit old_{};
};

/// The limit on the address space that leaves that much.
rlim_t leaving_mib(rlim_t room) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * getpagesize() + (room << 20U);
}

/// While it lives no thread can start, since none finds room for its stack. Unlike `ulimit -u`, that binds root too.
struct NoThreads {
    NoThreads() {
        pthread_getattr_default_np(&old);
        set_default_stack(std::size_t{1} << 60U);
    }
    NoThreads(const NoThreads&) = delete;
    NoThreads& operator=(const NoThreads&) = delete;
    ~NoThreads() { pthread_setattr_default_np(&old); }

    static void set_default_stack(std::size_t bytes) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, bytes);
        pthread_setattr_default_np(&attributes);
    }

    pthread_attr_t old{};
};

int run_kernel(TaskManager& manager) {
    int number = 0;
    manager.create_task(0, inout(number)).no_NDrange().spawn().wait();
    return number;
}

} // namespace

TEST_CASE("a forked child exits cleanly, and each use of an inherited manager throws", "[.host]") {
    const bool has_device = GENERATE(false, true);
    const std::string words = last_words_of([&] {
        static TaskManager manager(plain_config());
        static int number = 0;
        static const Buffer<int> adopted = manager.adopt(number);
        static const Buffer<int> viewed = manager.allocate<int>(1);
        static const View<const int> view = viewed.read();
        static TaskGroup group(manager);
        static const Recording recording = manager.record([] { manager.create_task([] {}).spawn(); });
        static HTask unspawned = manager.create_task([] {});
        manager.gpu_register_source(0, set_source, "set");
        insist(!has_device || run_kernel(manager) == 7, "the kernel runs");
        static const std::pmr::vector<int> pinned(has_device ? 1 << 20 : 0, manager.pinned_memory());
        Gate gate;
        static const HTask running = group.create_task([&](int&) { gate.pass(); }, inout(adopted)).spawn();

        const std::vector<std::function<void()>> uses{
            [] { manager.create_task([] {}).spawn(); },
            [] { unspawned.spawn(); },
            [] { running.wait(); },
            [] { static_cast<void>(running.done()); },
            [] { running.cancel(); },
            [] { group.wait(); },
            [] { TaskGroup another(manager); },
            [] { manager.wait_all(); },
            [] { recording.spawn(); },
            [] { static_cast<void>(adopted.read()); },
            [] { adopted.prefetch(HOST); },
            [] { static_cast<void>(manager.allocate<int>(1)); },
            [] { static_cast<void>(manager.stats()); },
            [] { static_cast<void>(manager.devices()); },
            [] { manager.warm_up(); },
            [] { manager.register_task(1, [] {}); },
            [] { manager.on_each_worker(ANY, [] {}); },
        };
        const std::string of_child = last_words_of([&] {
            for (std::size_t i = 0; i < uses.size(); ++i)
                insist(throws<UsageError>(uses[i]), "use " + std::to_string(i) + " throws");
            {
                TaskManager own(plain_config());
                own.create_task([] {}).spawn().wait();
                own.gpu_register_source(0, set_source, "set");
                insist(has_device ? throws<DeviceError>([&] { run_kernel(own); }) : run_kernel(own) == 7,
                       "drivers work unless the parent has loaded them");
            }
            std::exit(3);
        });
        insist(of_child == "exit 3", "the child exits, but " + of_child);
        gate.open();
        group.wait();
    });
    CHECK(words == ""); // NOLINT(readability-container-size-empty): a failure then shows them
}

TEST_CASE("a child that a task has forked runs none of its parent's tasks", "[.host]") {
    CHECK(last_words_of([] {
              TaskManager manager(plain_config(1));
              pid_t child = 0;
              Gate gate;
              manager.create_task([&](pid_t& own) { gate.pass(), own = fork(); }, overwrite(child)).spawn();
              manager.create_task([](pid_t) { std::fputs("once", stderr); }, in(child)).spawn();
              static_cast<void>(manager.stats());
              gate.open();
              manager.wait_all();
              int status = -1;
              insist(waitpid(child, &status, 0) == child && status == 0, "the child ends well");
          }) == "once");
}

TEST_CASE("workers have 8 MiB of stack, whatever the default for threads is", "[.host]") {
    const std::string words = last_words_of([] {
        NoThreads::set_default_stack(std::size_t{256} << 10U);
        TaskManager manager(plain_config());
        const auto dig = [] {
            std::array<volatile char, std::size_t{7} << 20U> frame{};
            for (std::size_t i = frame.size(); i != 0; i -= 4096) frame.at(i - 1) = 1;
            std::fputs("deep ", stderr);
        };
        for (const Where where : {CPU_ANY, IO_ANY}) manager.create_task(dig).set_cpu(where).spawn().wait();
    });
    CHECK(words == "deep deep ");
}

TEST_CASE("what needs a thread that cannot start fails, and works once one can", "[.host]") {
    const bool has_found_devices = GENERATE(false, true);
    const std::string words = last_words_of([&] {
        TaskManager manager(plain_config());
        manager.gpu_register_source(0, set_source, "set");
        manager.gpu_register_source(1, set_source, "set");
        manager.register_task(1, [](int& number) { number = 7; });
        insist(!has_found_devices || !manager.devices().empty(), "there is a device");
        int posts = 0;
        const auto count = [&](const std::exception_ptr&) { ++posts; };
        const auto take_token = [](SchedTask& task) { static_cast<void>(task.stop_token()); };
        const std::vector<std::function<void()>> uses{
            [] { const TaskManager another(plain_config()); },
            [&] { manager.create_task([] {}).set_cpu(IO_ANY).set_post(count).spawn().wait(); },
            [&] { manager.create_task([](Block) {}).NDrange({9}).set_cpu(IO_ANY).spawn().wait(); },
            [&] { manager.create_task(take_token).set_timeout(std::chrono::hours(1)).spawn().wait(); },
            [&] { insist(run_kernel(manager) == 7, "the kernel runs"); },
            [&] { manager.warm_up(); },
        };
        {
            const NoThreads shortage;
            for (std::size_t i = 0; i < uses.size(); ++i)
                insist(throws<OutOfMemory>(uses[i]), "use " + std::to_string(i) + " throws");
            int number = 0;
            manager.create_task(1, inout(number)).no_NDrange().spawn().wait();
            insist(number == 7, "a CPU function stands in");
        }
        for (const auto& use : uses) use();
        std::fprintf(stderr, "%d posts", posts);
    });
    CHECK(words == "2 posts");
}

TEST_CASE("nested waits that need another thread for their stack fail if there can be none", "[.host]") {
    const std::string words = last_words_of([] {
        TaskManager manager(plain_config(1));
        const std::function<void(int)> descend = [&](int levels) {
            if (levels != 0) manager.create_task([&descend, levels] { descend(levels - 1); }).spawn().wait();
        };
        {
            const NoThreads shortage;
            insist(message_of<OutOfMemory>([&] { descend(100'000); }).find("stack") != std::string::npos,
                   "it names the cause");
        }
        descend(100'000);
        std::fputs("deep", stderr);
    });
    CHECK(words == "deep");
}

TEST_CASE("a kernel that found no file descriptor free runs once there are some", "[.host]") {
    const bool has_found_devices = GENERATE(false, true);
    const std::string words = last_words_of([&] {
        TaskManager manager(plain_config());
        manager.gpu_register_source(0, "kernel void set(global int* x) { x[0] = 5 + 2; }", "set");
        insist(!has_found_devices || !manager.devices().empty(), "there is a device");
        {
            const Limit shortage(RLIMIT_NOFILE, 0);
            // Drivers print what they think of it.
            insist(throws<Error>([&] { run_kernel(manager); }), "it fails");
        }
        std::fprintf(stderr, "<%d>", run_kernel(manager));
    });
    CAPTURE(words);
    CHECK(words.ends_with("<7>"));
}

TEST_CASE("a kernel that found no address space for the drivers runs once there is some", "[.host]") {
    const std::string words = last_words_of([] {
        TaskManager manager(plain_config());
        manager.gpu_register_source(0, set_source, "set");
        {
            const Limit shortage(RLIMIT_AS, leaving_mib(200));
            insist(throws<OutOfMemory>([&] { run_kernel(manager); }), "it fails");
        }
        std::fprintf(stderr, "<%d>", run_kernel(manager));
    });
    CHECK(words == "<7>");
}

TEST_CASE("when memory runs out, new tasks are refused and those under way end", "[.host]") {
    const rlim_t room = GENERATE(1, 7, 20, 50);
    const bool is_taken_by_program = GENERATE(false, true);
    const std::string words = last_words_of([&] {
        // Else the room that malloc has set aside for each thread would hide the shortage.
        mallopt(M_ARENA_MAX, 1);
        std::vector<int> numbers(400'000);
        std::vector<std::unique_ptr<std::array<char, 64>>> hoard;
        hoard.reserve(1 << 20);
        Gate gate;
        int first = 0;
        TaskManager manager(plain_config());
        const auto fail = [&](int&) {
            gate.pass();
            throw 0; // NOLINT(misc-throw-by-value-catch-by-reference): it takes no memory
        };
        manager.create_task(fail, inout(first)).spawn();
        {
            const Limit shortage(RLIMIT_AS, leaving_mib(room));
            const auto spawn = [&](std::size_t count) {
                for (std::size_t i = 0; i < count; ++i)
                    manager.create_task([](int, int&) {}, in(first), inout(numbers[2 * i])).spawn();
            };
            if (is_taken_by_program) {
                throws<std::exception>([&] { spawn(2000); });
                insist(throws<std::bad_alloc>([&] {
                           while (true) hoard.push_back(std::make_unique<std::array<char, 64>>());
                       }),
                       "the program's own allocations fail as ever");
            } else {
                insist(throws<std::exception>([&] { spawn(numbers.size() / 2); }), "a task is refused");
            }
            gate.open();
            // Each of the others is skipped, and its error takes memory.
            const bool has_thrown = throws<int>([&] { manager.wait_all(); });
            hoard.clear();
            insist(has_thrown, "the wait throws the first error");
        }
        manager.create_task([] { std::fputs("usable", stderr); }).spawn().wait();
    });
    CHECK(words == "usable");
}

TEST_CASE("the program's new-handler is called for its own allocations, and is back after the manager", "[.host]") {
    const std::string words = last_words_of([] {
        const std::new_handler own = [] { throw std::length_error("own"); };
        std::set_new_handler(own);
        const auto ask_too_much = [] { operator delete(operator new (std::size_t{1} << 60U)); };
        std::fputs(message_of<std::length_error>([&] {
                       TaskManager manager(plain_config());
                       manager.create_task(ask_too_much).spawn().wait();
                   }).c_str(),
                   stderr);
        insist(std::get_new_handler() == own, "it is back");
    });
    CHECK(words == "own");
}

} // namespace host_process_test
