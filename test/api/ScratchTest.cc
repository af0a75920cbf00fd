#include "Catch.h"
#include "Gate.h"
#include "Workshop.h"

#include <atomic>

namespace scratch_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Reverse = 10 };

/// Reverses `x` and adds one, through two arrays.
void reverse(std::span<Word> x, std::span<Word> first, std::span<Word> second) {
    for (std::size_t i = 0; i < x.size(); ++i) first[i] = x[i], second[i] = 1;
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = first[x.size() - 1 - i] + second[i];
}

struct Reversing : Workshop {
    static constexpr std::size_t size = 50;

    void open(Bench bench, const Config& config = plain_config()) {
        start(bench, config);
        script.kernels.push_back({"reverse", "ppp", [](const ScriptedCall& call) {
                                      reverse({call.words(0), size}, {call.words(1), size}, {call.words(2), size});
                                  }});
        constexpr const char* source = R"(kernel void reverse(global uint* x, global uint* first, global uint* second) {
            for (int i = 0; i < 50; ++i) first[i] = x[i], second[i] = 1;
            for (int i = 0; i < 50; ++i) x[i] = first[49 - i] + second[i];
        })";
        bench == Bench::scripted ? manager->gpu_register_source(Reverse, "", "reverse")
                                 : register_kernel(*manager, Reverse, source, "reverse");
        manager->register_task(Reverse, reverse);
    }

    HTask reversal(Word* x, Where where, std::size_t room = size) {
        return manager->create_task(Reverse, inout(x, size), scratch<Word>(room), scratch<Word>(size))
            .no_NDrange()
            .set_cpu(where);
    }
};

} // namespace

TEST_CASE_METHOD(Reversing, "each task has scratch memory of its own on every worker, and none of it is moved",
                 "[device][portable]") {
    const Bench bench = GENERATE(Bench::scripted, Bench::real, Bench::real_in_place);
    const Where where = GENERATE(values<Where>({CPU_ANY, GPU_ANY}));
    Config config = plain_config();
    config.check = GENERATE(false, true);
    open(bench, config);
    Words x = counting(40 * size);
    const Recording twice = manager->record([&] {
        for (std::size_t i = 0; i < 2 * x.size(); i += size) reversal(&x[i % x.size()], where).spawn();
    });
    for (std::size_t i = 0; i < 2 * x.size(); i += size) reversal(&x[i % x.size()], where, size + i % 3).spawn();
    twice.spawn();
    manager->wait_all();
    CHECK(x == counting(x.size(), 4));
    if (config.check) return;

    const std::uint64_t before = uploaded() + downloaded();
    reversal(x.data(), where, 100'000).spawn().wait();
    CHECK(uploaded() + downloaded() - before <= 2 * size * sizeof(Word));
}

TEST_CASE_METHOD(Reversing, "tasks whose scratch memory exceeds the budget together take turns") {
    Config config = plain_config();
    config.device_memory = 65536;
    open(Bench::scripted, config);
    Words x = counting(20 * size);
    for (std::size_t i = 0; i < 2 * x.size(); i += size) reversal(&x[i % x.size()], GPU_ANY, 6000).spawn();
    manager->wait_all();
    CHECK(x == counting(x.size(), 2));
}

TEST_CASE_METHOD(Reversing,
                 "scratch memory that no worker has room for is an error, and the outputs stay as they were") {
    script.devices_in_place = GENERATE(0, 1);
    open(Bench::scripted);
    Words x = counting(size);
    const Where where = GENERATE(values<Where>({CPU_ANY, GPU_ANY}));
    CHECK_THROWS_AS(reversal(x.data(), where, std::size_t{1} << 45U).spawn().wait(), OutOfMemory);
    CHECK(x == counting(size));
}

TEST_CASE("a task's blocks and children share its scratch memory") {
    TaskManager manager(plain_config());
    std::atomic<std::size_t> blocks = 0;
    Word sum = 0;
    const auto add_up = [](std::span<const Word> all, Word& to) { to = std::accumulate(all.begin(), all.end(), 0U); };
    const auto fill = [&](Block block, std::span<Word> shared, Word& result) {
        for (std::size_t i = block.begin(); i < block.end(); ++i) shared[i] = static_cast<Word>(i);
        if ((blocks += block.size()) == shared.size()) manager.create_task(add_up, in(shared), inout(result)).spawn();
    };
    manager.create_task(fill, scratch<Word>(1000), inout(sum)).NDrange({1000}).spawn().wait();
    CHECK(sum == 499'500);
}

TEST_CASE_METHOD(Reversing, "scratch memory is checked as a range is, and feeds no value") {
    open(Bench::scripted);
    CHECK_HOLDS(message_of<ArgumentError>([&] { manager->create_task([](int) {}, scratch<int>(1)).spawn(); }),
                "argument 1 is scratch memory of 1 int");
    Words x(size);
    HTask task = manager->create_task(Reverse, inout(x), scratch<float>(size), scratch<Word>(size));
    CHECK_HOLDS(message_of<ArgumentError>([&] { task.no_NDrange().set_cpu(GPU_ANY).spawn().wait(); }),
                "argument 2 is scratch memory of 50 float");
}

} // namespace scratch_test
