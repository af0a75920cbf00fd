// What the program's own code may count on, wherever Ceria calls it.

#include "Catch.h"
#include "Gate.h"
#include "ScriptedDevice.h"
#include "StandardError.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <memory>
#include <thread>
#include <vector>

namespace program_code_test {

using namespace ceria;
using namespace ceria::test;

namespace {

/// Its `what` and its destructor call the manager.
struct Talkative : std::exception {
    struct Job {
        ~Job() { // NOLINT(bugprone-exception-escape): that would fail the test, as it should
            manager.create_task([&ended = ended] { ++ended; }).spawn().wait();
        }
        TaskManager& manager;
        std::atomic<int>& ended;
    };

    Talkative(TaskManager& manager, std::atomic<int>& ended) : job(new Job{manager, ended}) {}
    [[nodiscard]] const char* what() const noexcept override {
        return job->manager.stats().workers.empty() ? "" : "talkative";
    }

    std::shared_ptr<Job> job;
};

/// Sets the calling thread's rounding for a scope.
struct Rounding {
    explicit Rounding(int mode) { std::fesetround(mode); }
    Rounding(const Rounding&) = delete;
    Rounding& operator=(const Rounding&) = delete;
    ~Rounding() { std::fesetround(FE_TONEAREST); }
};

} // namespace

TEST_CASE("an exception's text and destructor may call the manager, whatever lets go of it") {
    std::atomic<int> ended = 0;
    int number = 0;
    {
        TaskManager manager(plain_config());
        const auto fail = [&](int&) { throw Talkative(manager, ended); };
        const auto let_fail = [&](auto&& output) {
            manager.create_task(fail, inout(output)).spawn();
            manager.create_task([](int&) {}, inout(output)).spawn();
            CHECK(message_of<Talkative>([&] { manager.wait_all(); }) == "talkative");
            // That drops the list of failures.
            manager.wait_all();
        };
        let_fail(number);
        CHECK(eventually([&] { return ended == 1; }));

        const Buffer<int> buffer = manager.allocate<int>(1);
        let_fail(buffer);
        manager.create_task([](int&) {}, overwrite(buffer)).spawn().wait();
        CHECK(eventually([&] { return ended == 2; }));

        let_fail(manager.allocate<int>(1));
        CHECK(eventually([&] { return ended == 3; }));

        manager.create_task(fail, inout(number)).spawn();
        message_of<Talkative>([&] { manager.wait_all(); });
    }
    CHECK(ended == 4);
}

TEST_CASE("every function starts in the floating-point mode of the thread that made the manager") {
    const int wanted = GENERATE(FE_TONEAREST, FE_UPWARD);
    const Rounding makers(wanted);
    TaskManager manager(plain_config(1));
    const Rounding spawners(FE_TOWARDZERO);

    std::vector<int> found;
    const auto look_and_change = [&] {
        found.push_back(std::fegetround());
        std::fesetround(FE_DOWNWARD);
    };
    for (const Where where : {CPU_ANY, CPU_ANY, IO_ANY, IO_ANY})
        manager.create_task(look_and_change).set_post(look_and_change).set_cpu(where).spawn().wait();
    manager.create_task([&](Block) { look_and_change(); }).NDrange({3}).spawn().wait();
    const auto fold = [&](int a, int b) { return look_and_change(), a + b; };
    int sum = 0;
    manager.create_task([&](int&) { look_and_change(); }, reduce(sum, fold, 0)).spawn().wait();
    int after_child = 0;
    const auto parent = [&] {
        std::fesetround(FE_TOWARDZERO);
        manager.create_task(look_and_change).spawn().wait();
        after_child = std::fegetround();
    };
    manager.create_task(parent).spawn().wait();

    CHECK(found == std::vector(14, wanted));
    CHECK(after_child == FE_TOWARDZERO);
    CHECK(std::fegetround() == FE_TOWARDZERO);
}

TEST_CASE("a task that is dropped unspawned gets one line for its place in the source, and no other task does") {
    TaskManager manager(plain_config());
    const auto create = [&](const char* name) { return manager.create_task([] {}).set_name(name); };

    const std::string others = standard_error_of([&] {
        create("spawned").spawn();
        manager.record([&] { create("recorded").spawn(); }).spawn();
        manager.wait_all();
        create("cancelled").cancel();
        message_of<UsageError>([&] { static_cast<void>(create("unwound").set_timeout(std::chrono::seconds(0))); });
        HTask refused = create("refused").set_cpu(HOST);
        message_of<UsageError>([&] { refused.spawn(); });
    });
    CAPTURE(others);
    CHECK(others.empty());

    const std::string warning = standard_error_of([&] {
        for (int i = 0; i < 3; ++i) const std::vector<HTask> handles(2, create("forgotten"));
    });
    CHECK(warning.starts_with("ceria: task \"forgotten\" (ProgramCodeTest.cc:"));
    CHECK_HOLDS(warning, ") was created but never spawned");
    CHECK(std::ranges::count(warning, '\n') == 1);
}

TEST_CASE("a read that races the manager's end gives the data") {
    Script script;
    script.kernels.push_back({"set", "p", [](const ScriptedCall& call) { *call.words(0) = 7; }});
    for (int round = 0; round < 60; ++round) {
        auto manager = std::make_unique<TaskManager>(plain_config(), script.backend());
        manager->gpu_register_source(0, "kernel void set(global uint* x) {}", "set");
        const Buffer<std::uint32_t> buffer = manager->allocate<std::uint32_t>(2000);
        for (std::size_t i = 0; i < buffer.size(); i += 20)
            manager->create_task(0, overwrite(buffer.slice(i, 1))).no_NDrange().spawn();
        manager->wait_all();

        std::atomic<bool> has_begun = false;
        std::uint32_t sum = 0;
        std::thread reader([&] {
            for (std::size_t i = 0; i < buffer.size(); i += 20, has_begun = true) sum += buffer.slice(i, 1).read()[0];
        });
        while (!has_begun) std::this_thread::yield();
        manager = nullptr;
        reader.join();
        REQUIRE(sum == 700);
    }
}

TEST_CASE("a device or a build that has failed is tried again for a task that is spawned afterwards") {
    const std::string step = GENERATE("open", "build");
    Script script;
    script.kernels.push_back({"set", "p", [](const ScriptedCall& call) { *call.words(0) = 7; }});
    Gate all_spawned;
    std::atomic<int> tries = 0;
    script.on_call = [&](const std::string& line) {
        if (!line.starts_with(step)) return;
        all_spawned.pass();
        if (++tries <= 2) throw DeviceError("too many open files");
    };
    std::vector<std::uint32_t> words(50);
    TaskManager manager(plain_config(), script.backend());
    manager.gpu_register_source(0, "kernel void set(global uint* x) {}", "set");
    const auto spawn = [&](std::uint32_t& word) {
        return manager.create_task(0, overwrite(word)).no_NDrange().spawn();
    };

    for (std::uint32_t& word : words) spawn(word);
    static_cast<void>(manager.stats());
    all_spawned.open();
    CHECK_HOLDS(message_of<DeviceError>([&] { manager.wait_all(); }), "too many open files");
    CHECK(manager.failures().size() == words.size());
    CHECK(tries == 1);

    CHECK_THROWS_AS(spawn(words[0]).wait(), DeviceError);
    spawn(words[0]).wait();
    CHECK(words[0] == 7);
}

} // namespace program_code_test
