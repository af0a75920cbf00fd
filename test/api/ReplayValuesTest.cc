#include "Catch.h"
#include "Workshop.h"

#include <cstdint>

namespace replay_values_test {

using namespace ceria;
using namespace ceria::test;

namespace {

enum OwnCommand { Raise = 10 };

/// Recordings whose kernels take a value from `in(object)`.
struct Raises : Workshop {
    void open(Bench bench) {
        start(bench);
        script.kernels.push_back({"raise", "vp", [](const ScriptedCall& call) { *call.words(1) += call.value(0); }});
        if (bench == Bench::scripted) return manager->gpu_register_source(Raise, "", "raise");
        register_kernel(*manager, Raise, "kernel void raise(uint by, global uint* x) { *x += by; }", "raise");
    }

    /// A chain on each word, so that only a replay as one task takes one list.
    template <class Amount>
    void spawn_raises(Amount& amount, Words& words) {
        for (int link = 0; link < links; ++link) {
            for (Word& word : words)
                manager->create_task(Raise, in(amount), inout(word)).no_NDrange().set_cpu(gpu(0)).spawn();
        }
    }

    void check_sources() {
        Words words(4);
        const Buffer<Word> amount = manager->allocate<Word>(1);
        const Recording recording = manager->record([&] { spawn_raises(amount, words); });
        const int last = static_cast<int>(manager->devices().size()) - 1;
        for (const Where writer : {gpu(0), CPU_ANY, gpu(last), gpu(0)}) {
            task(Increment, writer, inout(amount)).spawn();
            recording.spawn();
        }
        manager->wait_all();
        CHECK(words == Words(4, links * (1 + 2 + 3 + 4)));
    }

    static constexpr int links = 400;
};

} // namespace

TEST_CASE_METHOD(Raises, "a value from in(object) is read at each replay, which stays one list", "[device][portable]") {
    open(GENERATE(Bench::scripted, Bench::real, Bench::real_in_place));
    Words words(4);
    Word amount = 0;
    const Recording recording = manager->record([&] { spawn_raises(amount, words); });
    Word sum = 0;
    for (const Word next : {3, 5, 3, 0, 7}) {
        amount = next;
        const std::uint64_t lists = manager->stats().lists;
        recording.spawn().wait();
        CHECK(words == Words(4, sum += links * next));
        CHECK(manager->stats().lists == lists + 1);
    }
}

TEST_CASE_METHOD(Raises, "a replay takes the value that earlier tasks leave, wherever they ran") {
    vary_devices(GENERATE(range(0U, 12U)));
    open(Bench::scripted);
    check_sources();
}

TEST_CASE_METHOD(Raises, "the same on the machine's devices", "[device][portable]") {
    open(GENERATE(Bench::real, Bench::real_in_place));
    check_sources();
}

TEST_CASE_METHOD(Raises, "a value that the recording itself writes is read in the serial order") {
    open(Bench::scripted);
    Words words(1);
    const Buffer<Word> amount = manager->allocate<Word>(1);
    const Recording recording = manager->record([&] {
        spawn_raises(amount, words);
        task(Increment, gpu(0), inout(amount)).spawn();
        spawn_raises(amount, words);
    });
    recording.spawn();
    recording.spawn().wait();
    CHECK(words[0] == links * (0 + 1 + 1 + 2));
}

TEST_CASE_METHOD(Raises, "a value that does not fit fails only that replay's readers") {
    open(Bench::scripted);
    Words words(1);
    Words others(4);
    std::int64_t amount = 1;
    const Recording recording = manager->record([&] {
        manager->create_task(Raise, in(amount), inout(words)).no_NDrange().set_cpu(gpu(0)).spawn();
        task(Increment, gpu(0), inout(others)).spawn();
    });
    recording.spawn().wait();
    amount = -1;
    CHECK_HOLDS(message_of<ArgumentError>([&] { recording.spawn().wait(); }), "argument 1 is -1");
    manager->wait_all();
    amount = 2;
    recording.spawn().wait();
    CHECK(words[0] == 3);
    CHECK(others == Words(4, 3));
}

} // namespace replay_values_test
