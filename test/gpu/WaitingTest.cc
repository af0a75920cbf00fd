// When threads wait awake, and when they leave their cores.

#include "Catch.h"
#include "gpu/Rig.h"

#include <sys/resource.h>

#include <chrono>
#include <ctime>
#include <functional>
#include <future>
#include <span>
#include <thread>
#include <utility>

namespace waiting_test {

using namespace ceria;
using namespace ceria::test;
using namespace std::chrono_literals;

struct Usage {
    static Usage of_this_thread() {
        timespec used{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
        rusage counts{};
        getrusage(RUSAGE_THREAD, &counts);
        return {std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec), counts.ru_nvcsw};
    }

    Usage operator-(const Usage& before) const { return {on_core - before.on_core, sleeps - before.sleeps}; }

    std::chrono::nanoseconds on_core{};
    long sleeps = 0;
};

/// A CPU worker and a scripted card that take turns on one word. Each turn is a sleep, so it needs no core.
class Rally {
public:
    Rally(std::chrono::microseconds host_turn, std::chrono::microseconds card_turn) : host_turn_(host_turn) {
        rig_.script.limits.waits_asleep = false;
        rig_.script.is_prompt = true;
        rig_.script.kernels.front().run = [this, card_turn](const ScriptedCall& call) {
            take_turn(card_, card_turn);
            increment(call);
        };
        rig_.start().warm_up();
    }

    /// What the worker used between two of its turns.
    Usage workers_wait() {
        spawn_on_host();
        spawn_on_card();
        spawn_on_host();
        finish();
        return host_.wait;
    }

    /// The same for the card's thread.
    Usage cards_wait() {
        spawn_on_card();
        spawn_on_host();
        spawn_on_card();
        finish();
        return card_.wait;
    }

private:
    struct Player {
        Usage at_end_of_turn;
        Usage wait;
    };

    static void take_turn(Player& player, std::chrono::microseconds length) {
        player.wait = Usage::of_this_thread() - player.at_end_of_turn;
        std::this_thread::sleep_for(length);
        player.at_end_of_turn = Usage::of_this_thread();
    }

    void spawn_on_host() {
        const auto turn = [this](std::span<std::uint32_t> word) {
            take_turn(host_, host_turn_);
            ++word[0];
        };
        rig_.manager->create_task(turn, inout(word_)).set_cpu(cpu(0)).spawn();
    }

    void spawn_on_card() { rig_.task(First, word_).spawn(); }

    void finish() {
        rig_.manager->wait_all();
        REQUIRE(std::exchange(word_[0], 0) == 3);
    }

    std::chrono::microseconds host_turn_;
    Player host_;
    Player card_;
    Words word_ = Words(1);
    Rig rig_;
};

/// Whether ten waits in a row ever pass without a sleep. A busy machine can stretch any turn past the limit, and a
/// thread that is kept from its core can miss a single sleep.
bool stays_awake(const std::function<Usage()>& wait) {
    int in_a_row = 0;
    return eventually([&] {
        while (in_a_row < 10) {
            in_a_row = wait().sleeps == 0 ? in_a_row + 1 : 0;
            if (in_a_row == 0) return false;
        }
        return true;
    });
}

TEST_CASE("a worker stays awake through a card's turn that is shorter than its own") {
    Rally rally(4ms, 1ms);
    CHECK(stays_awake([&] { return rally.workers_wait(); }));
}

TEST_CASE("a card's thread stays awake through a short host task between two kernels") {
    Rally rally(2ms, 0ms);
    CHECK(stays_awake([&] { return rally.cards_wait(); }));
}

TEST_CASE("neither a worker nor a card's thread spins through the other's long turn") {
    Rally rally(200ms, 200ms);
    CHECK(rally.workers_wait().on_core / 1ms < 50);
    CHECK(rally.cards_wait().on_core / 1ms < 50);
}

TEST_CASE("a waiter stays off its core while another thread's long lists keep ending") {
    Words words(200);
    Gate finished;
    Rig rig;
    TaskManager& manager = rig.start();
    const HTask blocked = manager.create_task([&] { finished.pass(); }).set_cpu(IO_ANY).spawn();
    auto waiters_time = std::async(std::launch::async, [&] {
        blocked.wait();
        return Usage::of_this_thread().on_core;
    });
    for (int batch = 0; batch < 200; ++batch) {
        TaskGroup group(manager);
        for (std::uint32_t& word : words) group.create_task(First, inout(&word, 1)).NDrange({1}).spawn();
        group.wait();
        std::this_thread::sleep_for(2ms);
    }
    finished.open();
    // Spinning through the pauses would take 400 ms.
    CHECK(waiters_time.get() / 1ms < 100);
    CHECK(words == Words(200, 200));
}

} // namespace waiting_test
