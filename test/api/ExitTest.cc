// `exit` while tasks and drivers are at work. Each case runs in a child of its own.

#include "Catch.h"
#include "ChildProcess.h"
#include "ScriptedDevice.h"
#include "program/TempFolder.h"

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace exit_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

namespace {

constexpr const char* set_source = "kernel void set(global uint* x) { x[0] = 7; }";

/// PoCL compiles again for each new size.
[[noreturn]] void run_kernels_of_all_sizes(TaskManager& manager) {
    std::vector<unsigned> numbers(1);
    for (std::size_t items = 1;; items = items % 200 + 1)
        manager.create_task(0, inout(numbers)).NDrange({items}, {items}).spawn().wait();
}

/// Like a compiler, its kernel makes a static object and goes on using it.
class LazyDriver {
public:
    LazyDriver() {
        script_.kernels = {{"set", "p", [this](const ScriptedCall& call) { run(call); }}};
    }

    std::unique_ptr<detail::Backend> backend() { return script_.backend(); }
    void await_kernel() { is_running_.pass(); }

private:
    struct Table {
        ~Table() { std::fputs(is_in_use ? "destroyed in use " : "destroyed ", stderr); }
        std::atomic<bool> is_in_use{false};
    };

    void run(const ScriptedCall& call) {
        static Table table;
        table.is_in_use = true;
        is_running_.open();
        std::this_thread::sleep_for(50ms);
        call.words(0)[0] = 7;
        table.is_in_use = false;
    }

    Script script_;
    Gate is_running_;
};

} // namespace

TEST_CASE("exit ends the process from any thread, though static objects' tasks wait for that thread", "[.host]") {
    const int way = GENERATE(0, 1, 2, 3);
    const std::string words = last_words_of([&] {
        static TaskManager manager(plain_config());
        static int number = 0;
        static const Buffer<int> adopted = manager.adopt(number);
        static TaskGroup group(manager);
        const auto leave = [] { std::exit(3); };
        const auto function = [&](int&) {
            if (way == 0) leave();
            if (way == 1) std::thread(leave).join();
            if (way == 2) TaskManager(plain_config()).create_task(leave).spawn().wait();
            if (way == 3) manager.create_task([] {}).set_cpu(IO_ANY).set_post(leave).spawn().wait();
        };
        group.create_task(function, inout(adopted)).spawn().wait();
    });
    CHECK(words == "exit 3");
}

TEST_CASE("exit on another thread ends the process while the main thread spawns kernels", "[.host]") {
    const bool is_in_task = GENERATE(false, true);
    const std::string words = last_words_of([&] {
        static TaskManager manager(plain_config());
        manager.gpu_register_source(0, set_source, "set");
        unsigned number = 0;
        manager.create_task(0, inout(number)).no_NDrange().spawn().wait();
        const auto leave = [] {
            std::this_thread::sleep_for(20ms);
            std::exit(3);
        };
        if (is_in_task) {
            manager.create_task(leave).set_cpu(IO_ANY).spawn();
        } else {
            std::thread(leave).detach();
        }
        run_kernels_of_all_sizes(manager);
    });
    CHECK(words == "exit 3");
}

TEST_CASE("exit ends the process while another thread loads a driver, or has it compile", "[.host]") {
    const bool is_main_that_exits = GENERATE(false, true);
    const auto delay = GENERATE(0ms, 10ms, 100ms, 700ms);
    const TempFolder empty_cache;
    const std::string words = last_words_of([&] {
        setenv("POCL_CACHE_DIR", empty_cache.path().c_str(), 1);
        const auto work = [] {
            TaskManager manager(plain_config());
            manager.gpu_register_source(0, set_source, "set");
            static_cast<void>(manager.devices());
            run_kernels_of_all_sizes(manager);
        };
        const auto leave = [delay] {
            std::this_thread::sleep_for(delay);
            std::exit(3);
        };
        is_main_that_exits ? std::thread(work).detach() : std::thread(leave).detach();
        is_main_that_exits ? leave() : work();
    });
    CAPTURE(is_main_that_exits, delay.count());
    CHECK(words == "exit 3");
}

TEST_CASE("exit destroys no static object that a driver has just made and is using", "[.host]") {
    const bool is_main_that_exits = GENERATE(false, true);
    const std::string words = last_words_of([&] {
        LazyDriver driver;
        const auto work = [&] {
            TaskManager manager(plain_config(), driver.backend());
            manager.gpu_register_source(0, set_source, "set");
            run_kernels_of_all_sizes(manager);
        };
        const auto leave = [&] {
            driver.await_kernel();
            std::exit(3);
        };
        is_main_that_exits ? std::thread(work).detach() : std::thread(leave).detach();
        is_main_that_exits ? leave() : work();
    });
    CHECK(words == "destroyed exit 3");
}

TEST_CASE("nor does a second thread that calls exit meanwhile", "[.host]") {
    const std::string words = last_words_of([] {
        LazyDriver driver;
        TaskManager manager(plain_config(), driver.backend());
        manager.gpu_register_source(0, set_source, "set");
        const auto leave = [&](std::chrono::milliseconds delay) {
            driver.await_kernel();
            std::this_thread::sleep_for(delay);
            std::exit(3);
        };
        for (const auto delay : {0ms, 10ms}) std::thread(leave, delay).detach();
        run_kernels_of_all_sizes(manager);
    });
    CHECK(words == "destroyed exit 3");
}

TEST_CASE("a handler may run a kernel when another thread calls exit", "[.host]") {
    const std::string words = last_words_of([] {
        Script script;
        script.kernels = {{"set", "p", [](const ScriptedCall& call) { call.words(0)[0] = 7; }}};
        static TaskManager manager(plain_config(), script.backend());
        manager.gpu_register_source(0, set_source, "set");
        std::atexit([] {
            unsigned number = 0;
            manager.create_task(0, inout(number)).no_NDrange().spawn().wait();
            std::fprintf(stderr, "%u ", number);
        });
        std::thread([] { std::exit(3); }).join();
    });
    CHECK(words == "7 exit 3");
}

TEST_CASE("exit waits for the running kernel of a manager on the main thread's stack", "[.host]") {
    const std::string words = last_words_of([] {
        LazyDriver driver;
        TaskManager manager(plain_config(), driver.backend());
        manager.gpu_register_source(0, set_source, "set");
        unsigned number = 0;
        manager.create_task(0, inout(number)).no_NDrange().spawn();
        driver.await_kernel();
        std::exit(3);
    });
    CHECK(words == "destroyed exit 3");
}

TEST_CASE("a static object may wait for a thread whose kernels come after the main thread's exit", "[.host]") {
    const std::string words = last_words_of([] {
        Script script;
        script.kernels = {{"set", "p", [](const ScriptedCall& call) { call.words(0)[0] = 7; }}};
        Gate has_manager;
        static const std::jthread server([&](const std::stop_token& stop) {
            TaskManager manager(plain_config(), script.backend());
            manager.gpu_register_source(0, set_source, "set");
            has_manager.open();
            insist(eventually([&] { return stop.stop_requested(); }), "it is asked to stop");
            unsigned number = 0;
            manager.create_task(0, inout(number)).no_NDrange().spawn().wait();
            std::fprintf(stderr, "%u ", number);
        });
        has_manager.pass();
        std::exit(3);
    });
    CHECK(words == "7 exit 3");
}

TEST_CASE("exit on another thread gives up on tasks that keep coming", "[.host]") {
    const std::string words = last_words_of([] {
        TaskManager manager(plain_config());
        manager.gpu_register_source(0, set_source, "set");
        Gate has_started;
        const auto parent = [&] {
            for (has_started.open();; std::this_thread::sleep_for(1ms)) manager.create_task([] {}).spawn().wait();
        };
        const HTask endless = manager.create_task(parent).spawn();
        std::thread([&] { has_started.pass(), std::exit(3); }).detach();
        endless.wait();
    });
    CHECK(words == "exit 3");
}

} // namespace exit_test
